"""Every snippet and command that the docs show runs, and shown output is real."""

import doctest
import glob
import importlib
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import pacblend

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("[CR]*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    ROOT / "examples" / "README.md",
]
BLOCK = re.compile(r"^```(\w+)( output)?\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(
    r"(?:^|[/ ])pacblend ((?:fit|track|monitor|export|predict|certify|compare|bound|regress|--).*)"
)
MODULES = [
    m.name
    for m in pkgutil.walk_packages(pacblend.__path__, "pacblend.")
    if "__main__" not in m.name
]


def steady_words(text):
    """Ten decimals: rounding, which differs between machines, moves a weight by some 4e-12."""
    return re.sub(r"(\.\d{10})\d+", r"\1", text).split()


def expanded(words):
    return [path for word in words for path in (sorted(glob.glob(word)) if "*" in word else [word])]


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, cli, capsys, tmp_path, monkeypatch):
    """Python blocks and the pacblend lines of sh blocks run; a "text output" block is compared."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, namespace, printed = page.read_text(encoding="utf-8"), {"__name__": "docs"}, ""
    for language, is_output, body in BLOCK.findall(text):
        if is_output:
            assert steady_words(body) == steady_words(printed)
        elif language == "python":
            exec(compile(body, str(page), "exec"), namespace)
            capsys.readouterr()
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.startswith("python examples/"):
                    runpy.run_path(line.split()[1])
                if not (command := COMMAND.search(line)):
                    continue
                if "|" in line:
                    shell = line.replace("pacblend ", f"{shlex.quote(sys.executable)} -m pacblend ")
                    subprocess.run(shell, shell=True, check=True, capture_output=True)
                    continue
                status, printed, errors = cli(*expanded(shlex.split(command[1], comments=True)))
                assert status == 0, f"{line}\n{errors}"
    plt.close("all")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)
