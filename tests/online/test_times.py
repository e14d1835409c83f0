"""Times, as people write them."""

import numpy as np
import pandas as pd
import pytest

from pacblend import InputError
from pacblend._online.times import read_times


@pytest.mark.parametrize(
    ("texts", "shown"),
    [
        (["9", "10.0", "1e2"], ["9", "10", "100"]),
        (
            ["2024-03-09", "2024/3/10", "2024-03-10T13:30"],
            ["2024-03-09", "2024-03-10", "2024-03-10 13:30:00"],
        ),
        (["03/04/2024", "25/04/2024"], ["2024-04-03", "2024-04-25"]),
        (["03/04/2024 1:05 PM", "4/25/2024"], ["2024-03-04 13:05:00", "2024-04-25"]),
        (["03.04.2024"], ["2024-04-03"]),
        (
            ["2024-09", "Oct 2024", "2025 Q1", "2025-W02"],
            ["2024-09-01", "2024-10-01", "2025-01-01", "2025-01-06"],
        ),
        (
            ["2024-10-27 02:30+02:00", "2024-10-27 02:15+01:00"],
            ["2024-10-27 00:30:00 UTC", "2024-10-27 01:15:00 UTC"],
        ),
        (list(pd.period_range("2024-01-01", periods=2, freq="W")), ["2024-01-01", "2024-01-08"]),
    ],
)
def test_spellings(texts, shown):
    times, clock = read_times(np.array(texts, object), "t", None)
    assert list(map(clock.show, times)) == shown


def test_the_order_of_day_and_month_is_remembered():
    _, clock = read_times(np.array(["25/03/2024"]), "t", None)
    assert clock.show(read_times(np.array(["03/04/2024"]), "t", clock)[0][0]) == "2024-04-03"


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["2024-01-01", "03/04/2024"], "day first or as month first"),
        (["25/03/2024", "03/26/2024"], "with the day first"),
        (["2024-01-01 10:00", "2024-01-01 11:00+01:00"], "time with a zone"),
        (["2024-01-01", "7"], "is a number"),
        (["2024-01-01", "2024-02-30"], "cannot be put in order"),
        (["1", "inf"], "cannot be put in order"),
    ],
)
def test_refusals_give_the_row(texts, message):
    with pytest.raises(InputError, match=f"Row 1 .*column 't'.*{message}"):
        read_times(np.array(texts), "t", None)
