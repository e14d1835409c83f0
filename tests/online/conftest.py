import json

import pandas as pd
import pytest


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    """Run pacblend track in an empty folder. Each frame is first saved, as t.csv, t1.csv..."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, suffix="csv"):
        words, tables = [], 0
        for word in arguments:
            if isinstance(word, pd.DataFrame):
                frame, word, tables = word, f"t{tables or ''}.{suffix}", tables + 1
                getattr(frame, f"to_{suffix}")(word, index=False)
            words.append(word)
        return cli("track", *words)

    return run


@pytest.fixture
def track(command):
    """What a run that succeeds prints under --json."""

    def run(*arguments, **options):
        status, out, err = command(*arguments, "--json", **options)
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def refusal(command):
    def run(*arguments):
        status, out, err = command(*arguments)
        assert (status, out) == (2, "")
        return " ".join(err.split())

    return run
