"""Run the tests with the oldest release of each dependency that pyproject.toml allows.

Usage: python tests/lowest_versions.py FOLDER [PYTEST ARGUMENTS]. Use the oldest supported Python.
FOLDER holds the environment, and can be used again.
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NEED_NEWER = [  # for the test's sake, and not the package's
    "stack-classifier",  # holds a newer scikit-learn's pickled models
    "scikit_learns and brier",  # its reference for several classes
    "pipeline_intact and polars",  # its own handling of Polars frames
    "bounds_its_distance_from_the_least",  # a newer SciPy's solver stops early
    "a_worker_that_dies",  # passes, but an older cluster then never closes
]


def pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    required = [*project["dependencies"], *extras["dask"], *extras["examples"]]
    return [requirement.replace(">=", "==") for requirement in required]


def main(folder, *arguments):
    python = Path(folder).absolute() / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not python.parent.exists():
        venv.create(folder, with_pip=True)
    install = [python, "-m", "pip", "install", "-q", "--only-binary=:all:"]
    subprocess.run([*install, *pins(), "-e", f"{ROOT}[test]"], check=True)
    others = " and ".join(f"not ({words})" for words in NEED_NEWER)
    return subprocess.run([python, "-m", "pytest", "-k", others, *arguments], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
