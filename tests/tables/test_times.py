"""Times, as people write them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pacblend import InputError
from pacblend._tables.times import Clock, are_dates, read_times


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


DAYS = pd.date_range("2019-11-15", periods=90, freq="5D")
MONTHS = pd.date_range("2019-03-01", periods=30, freq="MS")


def days_of(values, column="t"):
    times, clock = read_times(values, column, None)
    assert clock.kind == "date"
    return pd.to_datetime(times, unit="us").tolist()


@pytest.mark.parametrize(
    "spelling",
    ["%d%m%Y", "%m%d%Y", "%d%m%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%b %d, %Y", "%A %d %B %Y"],
)
def test_days_that_would_sort_wrongly(spelling):
    assert days_of(np.array(DAYS.strftime(spelling))) == DAYS.tolist()
    assert are_dates(DAYS.strftime(spelling).tolist())


@pytest.mark.parametrize("spelling", ["%m.%Y", "%m%Y", "%m/%Y", "%b-%y", "%YM%m", "%B %Y"])
def test_months_that_would_sort_wrongly(spelling):
    assert days_of(np.array(MONTHS.strftime(spelling))) == MONTHS.tolist()
    assert are_dates(MONTHS.strftime(spelling).tolist())


def test_dates_that_a_reader_took_for_numbers():
    assert days_of(DAYS.strftime("%d%m%Y").astype(int)) == DAYS.tolist()
    assert days_of(MONTHS.strftime("%m.%Y").astype(float)) == MONTHS.tolist()
    assert days_of(np.array([f"{m.year}.{m.month}" for m in MONTHS])) == MONTHS.tolist()


@pytest.mark.parametrize(
    "numbers",
    [range(12_000, 12_050), range(2000, 2030), [201911, 201912], [1.2, 2.2], [20240131, 20240201]],
    ids=str,
)
def test_numbers_that_sort_rightly_stay_numbers(numbers):
    times, clock = read_times(np.array(numbers), "t", None)
    assert (times.tolist(), clock.kind) == (list(numbers), "number")


@pytest.mark.parametrize("spelling", ["%y/%m/%d", "%b-%d"])
def test_a_day_is_not_taken_for_a_year(spelling):
    with pytest.raises(InputError, match="which year"):
        read_times(np.array(DAYS.strftime(spelling)), "t", None)


@pytest.mark.parametrize(
    "cells", [["May", "June"], ["1.5", "2020"], ["store 7"], ["10:30"], ["1-2"], ["A 2020"], [""]]
)
def test_what_is_no_date(cells):
    assert not are_dates(cells)


def test_zoned_times_mean_the_same_in_every_container():
    index = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Oslo")
    series = index.to_series()
    holders = [index, series, pa.array(series), pl.from_pandas(series), series.astype(str)]
    for values in [*holders, series.to_numpy(), series.tolist()]:
        times, clock = read_times(values, "t", None)
        assert clock.show(times[-1]) == "2024-10-27 02:00:00 UTC"


def test_a_state_that_lost_its_zone_takes_it_up():
    zoned = DAYS.tz_localize("Asia/Tokyo")
    for values in zoned, zoned.astype(str):
        assert read_times(values, "t", Clock("date"))[1].kind == "zoned"
        with pytest.raises(InputError, match="is a time with a zone"):
            read_times(values, "t", read_times(DAYS, "t", None)[1])


def test_a_state_that_sorted_dates_as_numbers_does_not_go_on_so():
    with pytest.raises(InputError, match="Start the state anew"):
        read_times(np.array([31012024, 1022024]), "t", Clock("number"))
    assert read_times(np.array([1012024, 1012025]), "t", Clock("number"))[0][1] == 1012025
