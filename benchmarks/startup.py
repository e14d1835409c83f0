"""The command on the example, against importing scikit-learn's linear models and pyarrow.

Run it with the interpreter of a new install: the first run is timed before anything is warm.
A shared machine's speed drifts, so the later runs are measured in several rounds.
"""

import subprocess
import sys
import time
from functools import partial

import numpy as np
from common import HERE, best_time, record

EXAMPLE = HERE.parent / "examples" / "diamonds.csv"
ROUNDS = 5


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def main():
    fit = partial(python, "-m", "pacblend", "fit", EXAMPLE, "--target", "price")
    imports = partial(python, "-c", "import sklearn.linear_model, pyarrow")
    start = time.perf_counter()
    fit()
    first = time.perf_counter() - start
    rounds = [{"fit": best_time(fit), "imports": best_time(imports)} for _ in range(ROUNDS)]
    record("startup", {"first run": first, "rounds": rounds})
    low, middle, high = np.quantile([r["fit"] / r["imports"] for r in rounds], [0, 0.5, 1])
    seconds = np.median([r["fit"] for r in rounds])
    print(f"first run: {first:.2f} s, {first / rounds[0]['imports']:.2f} times the imports")
    print(f"later runs: {seconds:.2f} s, {middle:.2f} times the imports ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
