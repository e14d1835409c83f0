"""The command on the example, against importing scikit-learn's linear models and pyarrow.

Run it with the interpreter of a new install: the first run is timed before anything is warm.
A shared machine's speed drifts, so the two take turns, in several rounds of the best of five.
"""

import subprocess
import sys
import time

import numpy as np
from common import HERE, record

EXAMPLE = HERE.parent / "examples" / "diamonds.csv"
FIT = ("-m", "pacblend", "fit", EXAMPLE, "--target", "price")
IMPORTS = ("-c", "import sklearn.linear_model, pyarrow")
ROUNDS = 5


def seconds(arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def best_of_five():
    fit, imports = np.min([(seconds(FIT), seconds(IMPORTS)) for _ in range(5)], axis=0)
    return {"fit": fit, "imports": imports}


def main():
    first = seconds(FIT)
    seconds(IMPORTS)  # its warm-up
    rounds = [best_of_five() for _ in range(ROUNDS)]
    record("startup", {"first run": first, "rounds": rounds})
    low, middle, high = np.quantile([r["fit"] / r["imports"] for r in rounds], [0, 0.5, 1])
    later = np.median([r["fit"] for r in rounds])
    print(f"first run: {first:.2f} s, {first / rounds[0]['imports']:.2f} times the imports")
    print(f"later runs: {later:.2f} s, {middle:.2f} times the imports ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
