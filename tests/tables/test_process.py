"""The command as a process: its flags, outputs, pipes, signals, threads and memory."""

import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from threadpoolctl import ThreadpoolController

from pacblend import _cli, _machine
from pacblend._cli.output import check_outputs
from pacblend._errors import InputError


@pytest.fixture
def table():
    rows = (f"{k % 7},{k % 7 + k % 3 / 9},{k % 7 - k % 5 / 9}\n" for k in range(60))
    Path("t.csv").write_text("y,森林,b\n" + "".join(rows), encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit t.csv --target y --models", "--models needs a value"),
        ("regress t.csv --features --target y", "--features needs a value"),
        ("fit t.csv --target y --out=", "--out needs a value"),
        ("fit t.csv --target y --max-models 2.5", "--max-models must be a whole number, not 2.5"),
        ("fit t.csv --target y --seed 0.5", "--seed must be a whole number"),
        ("compare t.csv --target y --folds 25e-1", "--folds must be a whole number"),
        ("fit t.csv --target y --threads many", "--threads"),
    ],
)
def test_flags_are_neither_empty_nor_rounded(cli, line, message):
    status, out, err = cli(*line.split())
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.usefixtures("table")
@pytest.mark.filterwarnings("default")
def test_json_under_another_suffix_is_pointed_out(cli):
    status, _, err = cli("regress", "t.csv", "--target", "y", "--out", "m.pkl")
    assert status == 0
    assert "--out writes JSON" in err
    assert json.loads(Path("m.pkl").read_text())


def test_the_help_is_grouped_by_question(cli):
    assert re.search(r"ship,.*fit .*How bad.*certify .*classical.*bound ", cli("--help")[1], re.S)


def test_no_output_replaces_an_input(monkeypatch):
    Path("new/day=1").mkdir(parents=True)
    Path("t.csv").touch()
    os.link("t.csv", "same.csv")
    for output in "new/p.parquet", "new/day=1/000001_0", "same.csv":
        with pytest.raises(InputError, match="an input"):
            check_outputs([output], ["new", "t.csv"])
    with open("t.csv") as redirected, pytest.raises(InputError, match="an input"):  # noqa: PT012
        monkeypatch.setattr(sys, "stdin", redirected)
        check_outputs(["t.csv"], ["-"])
    with pytest.raises(InputError, match="another output"):
        check_outputs(["a", "./a"], [])
    check_outputs(["new/blend.json", "new/_p.parquet", os.devnull], ["new"])


@pytest.mark.usefixtures("table")
def test_a_name_that_the_output_cannot_encode(monkeypatch):
    narrow = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", narrow)
    monkeypatch.setattr(sys, "argv", ["pacblend", "regress", "t.csv", "--target", "y"])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="0"):
        _cli.console()
    assert rb"\u68ee\u6797" in narrow.buffer.getvalue()


@pytest.mark.usefixtures("table")
def test_files_are_written_after_the_reader_has_quit(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert _cli.main(["regress", "t.csv", "--target", "y", "--report", "r.html"]) == 141
    assert "</html>" in Path("r.html").read_text(encoding="utf-8")


def test_sigterm_leaves_no_draft():
    code = """if True:
        import signal
        from pacblend import _atomic, _cli
        def writing(_):
            with _atomic.atomic_write("p.csv"):
                signal.raise_signal(signal.SIGTERM)
        _cli._run = writing
        _cli.console()"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 143
    assert not os.listdir()


def test_overlapping_fits_give_blas_its_threads_back():
    """In a process of its own, since the suite's main thread holds BLAS."""
    code = """if True:
        from concurrent.futures import ThreadPoolExecutor
        from pacblend._machine import _blas, fitting_threads
        def threads():
            return {library["num_threads"] for library in _blas().info()}
        with ThreadPoolExecutor(1) as passing:
            passing.submit(lambda: _blas().limit(limits=2)).result()
        first, second = fitting_threads(None), fitting_threads(None)
        with ThreadPoolExecutor(1) as other:
            assert first.__enter__() == other.submit(second.__enter__).result() == 2
            first.__exit__(None, None, None)
            assert threads() == {1}
            other.submit(second.__exit__, None, None, None).result()
            assert threads() == {2}
            with fitting_threads(None):
                assert threads() == {1}"""
    if not _machine._blas().info():
        pytest.skip("threadpoolctl sees no BLAS here")
    subprocess.run([sys.executable, "-c", code], check=True)


def test_all_the_cores_where_no_blas_is_seen(monkeypatch):
    monkeypatch.setattr(_machine, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(_machine, "cpu_count", lambda: 6)
    for asked, threads in ("", 6), ("3", 3):
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
        with _machine.fitting_threads(None) as allowed:
            assert allowed == threads
