"""The command on the example, against importing scikit-learn's linear models and pyarrow.

Run it with the interpreter of a new install: the first run is timed before anything is warm.
"""

import subprocess
import sys
import time
from functools import partial

from common import HERE, best_time, record

EXAMPLE = HERE.parent / "examples" / "diamonds.csv"


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def main():
    fit = partial(python, "-m", "pacblend", "fit", EXAMPLE, "--target", "price")
    start = time.perf_counter()
    fit()
    results = {"first run": time.perf_counter() - start, "later runs": best_time(fit)}
    results["imports"] = best_time(partial(python, "-c", "import sklearn.linear_model, pyarrow"))
    record("startup", results)
    for name, seconds in results.items():
        print(f"{name}: {seconds:.2f} s, {seconds / results['imports']:.2f} times the imports")


if __name__ == "__main__":
    main()
