"""The monitor in Python: its evidence, its false alarms, and what it says."""

import pickle
import tracemalloc
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from core_support import named, table
from shipping_support import KINDS, fitted, new_rows

from pacblend import BlendRegressor, InputError, Monitor, PacblendWarning, certify, load
from pacblend._monitor import arrivals
from pacblend._monitor.bets import STAKES
from pacblend._result.result import result_of

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
RELEASED = sorted((Path(__file__).parents[1] / "saved/format-1").glob("*.blend.json"))


@cache
def claiming(upper=1.0, coverage=1.0, unit="row"):
    """One model under the absolute loss, with this certificate and no other alarm."""
    y = np.linspace(0.5, 1, 50)
    result = result_of(certify(np.zeros((50, 1)), y, [1], fresh=True, loss="absolute").blend)
    claim = replace(result.certificate, upper=upper, coverage=coverage, unit=unit, trivial=99)
    return replace(result, certificate=claim, fair=None)


def feed(watch, losses, time=None, **more):
    return watch.update(np.zeros((len(losses), 1)), losses, time, **more)


def defined_evidence(steps, coverage, size=None):
    """The sum over caps, stakes and starts, straight from the definition."""
    totals, t = [], np.arange(len(steps) + 1)
    starts = -np.diff(0.3 * (1 + t) ** -0.25 + 0.7 * (1 + t / 2000) ** -0.5)
    for cap in [6, 18, 54, 162] if coverage < 1 else [2**20]:
        gains = [np.minimum(step, cap) / (coverage + (1 - coverage) * cap) - 1 for step in steps]
        for stake in STAKES:
            factors = [
                np.prod(1 + stake * gain) if size is None else 1 + stake * gain.sum() / size
                for gain in gains
            ]
            totals.append(sum(start * np.prod(factors[t:]) for t, start in enumerate(starts)))
    return np.mean(totals)


@pytest.mark.parametrize("coverage", [1, 0.98])
def test_the_evidence_is_that_of_its_definition(coverage):
    rng = np.random.default_rng(0)
    steps = [rng.pareto(2, size) * 1.5 for size in rng.integers(1, 9, 25)]
    blend = claiming(2.0, coverage)
    times = np.repeat(np.arange(25), list(map(len, steps)))
    timed = feed(Monitor(blend, rows_per_time=8), 2 * np.concatenate(steps), times)
    assert timed.evidence_ == pytest.approx(defined_evidence(steps[:-1], coverage, 8), rel=1e-9)
    untimed = Monitor(blend)
    for step in steps:
        feed(untimed, 2 * step)
    assert 0.95 < untimed.evidence_ / defined_evidence(steps, coverage) <= 1  # losses round down


def sorted_batches(rng, watch):
    for size in rng.integers(1, 300, 4):
        feed(watch, -np.sort(-rng.exponential(size=size)))


def single_rows(rng, watch):
    feed(watch, 10.0 * (rng.random(2000) < 0.1), np.arange(2000))


def shared_luck(rng, watch):
    sizes = rng.integers(1, 40, 100)
    feed(watch, np.repeat(rng.exponential(size=100), sizes), np.repeat(np.arange(100), sizes))


def quiet_times_are_bad(rng, watch):
    sizes = np.r_[36, 36, np.where(rng.random(200) < 0.8, 1, 16)]
    feed(watch, np.repeat(5.0 * (sizes == 1), sizes), np.repeat(np.arange(202), sizes))


def looks_within_a_time(rng, watch):
    losses, times = 20.0 * (rng.random(600) < 0.05), np.arange(600) // 150
    for first in range(0, 600, 100):
        feed(watch, losses[: first + 51], times[: first + 51])


def wild_uncovered_rows(rng, watch):
    losses = np.where(rng.random(2000) < 0.05, 1e9, 1.0)
    feed(watch, losses, np.arange(2000))


@pytest.mark.parametrize(
    "stream",
    [
        sorted_batches,
        single_rows,
        shared_luck,
        quiet_times_are_bad,
        looks_within_a_time,
        wild_uncovered_rows,
    ],
)
def test_false_alarms_at_the_limit(stream):
    blend, alarms = claiming(coverage=0.95 if stream is wild_uncovered_rows else 1), 0
    for seed in range(30):
        stream(np.random.default_rng(seed), watch := Monitor(blend, 0.3))
        alarms += watch.alarm_
    assert alarms <= 9


def test_the_most_rows_of_a_time_protect_a_watch_fed_one_time_at_once():
    def alarm(**options):
        watch = Monitor(claiming(), **options)
        for time in range(9):
            feed(watch, [5.0], time)
        return watch.alarm_

    assert alarm()
    assert not alarm(rows_per_time=36)


@pytest.mark.parametrize("timed", [True, False])
def test_a_change_is_seen_dated_and_blamed(timed):
    predictions, y = table(9000, 4)
    frame = pd.DataFrame(named(predictions))
    watch = Monitor(BlendRegressor().fit(frame[:4000], y[:4000]))
    frame.loc[7000:, "m0"] += 0.4
    days = np.datetime64("2020-01-01") + np.arange(9000)
    for first in range(4000, 9000, 100):
        rows = slice(first, first + 100)
        assert watch.update(frame[rows], y[rows], days[rows] if timed else None) is watch
        assert not (watch.alarm_ and first < 7000)
    found = watch.summary()
    assert watch.alarm_ is True
    assert 3000 < found["raised"]["row"] <= 3200
    assert abs(found["began"]["row"] - 3001) <= 30
    assert found["began"]["time"] == (str(days[3999 + found["began"]["row"]]) if timed else None)
    assert found["worse"] == ["m0"]
    assert str(watch).splitlines()[0].endswith("; 'm0' changed most.")


def test_a_change_within_a_table_with_no_times_is_dated_by_its_order():
    losses = np.random.default_rng(0).exponential(np.repeat([0.8, 3], [3000, 1000]))
    assert abs(feed(Monitor(claiming()), losses).summary()["began"]["row"] - 3001) < 100
    shuffled = feed(Monitor(claiming()), np.random.default_rng(0).permutation(losses))
    assert "since about new row 1," in str(shuffled)


def test_the_alarm_stays_when_the_loss_falls_again():
    watch = feed(feed(Monitor(claiming()), np.linspace(3, 4, 50)), np.linspace(0, 0.1, 9000))
    assert watch.alarm_
    assert watch.evidence_ < 1


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "regression"])
def test_every_kind_of_blend_is_scored_as_certify_scores_it(kind):
    blend, (frame, y) = fitted(kind), new_rows(kind)
    columns = [name for name in frame.columns if name.split(":")[0] in blend.used_models_]
    watch = Monitor(blend).update(frame[columns], y)
    risk = certify(frame, y, blend, fresh=True).estimate
    assert watch.summary()["new"]["loss"] == pytest.approx(risk)
    assert not watch.alarm_
    assert watch.update(frame.to_numpy(), y[::-1] * 4 if kind == "poisson" else y[::-1]).alarm_


@pytest.mark.parametrize("kind", ["corrected", "corrected-context", "corrected-rmsle"])
def test_a_corrected_blend_is_scored_with_its_correction(kind):
    blend, (frame, y) = fitted(kind), new_rows(kind)
    scale = np.log1p if kind == "corrected-rmsle" else np.array
    found = Monitor(blend).update(frame, y).summary()
    assert found["new"]["loss"] == pytest.approx(
        np.mean((scale(blend.predict(frame)) - scale(y)) ** 2)
    )
    assert not found["alarm"]


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_a_file_of_the_first_release_is_watched_or_told_why_not(path):
    blend = load(path)
    certificate = getattr(blend, "certificate_", None)
    if certificate is None or certificate.upper == certificate.trivial == 1:
        with pytest.raises(InputError, match=r"no certificate|vacuous"):
            Monitor(blend)
    else:
        assert Monitor(blend).alarm_ is False


def test_the_interval_covers_the_mean_when_times_share_their_luck():
    blend, covered = claiming(), 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        losses = np.repeat(rng.gamma(4, 0.1, 40), 25) * rng.exponential(size=1000)
        found = feed(Monitor(blend), losses, np.arange(1000) // 25).summary()["all"]
        covered += found["low"] < 0.4 < found["high"]
    assert 88 <= covered < 100


@pytest.mark.parametrize("per_time", [None, 1, 10])
def test_the_loss_that_could_have_been_seen_is_seen_about_half_the_time(per_time):
    blend, times = claiming(coverage=0.99), per_time and np.arange(400) // per_time

    def watched(mean, seed):
        return feed(Monitor(blend), np.random.default_rng(seed).exponential(mean, 400), times)

    level = watched(0.7, 0).summary()["detectable_loss"]
    assert sum(watched(1.1 * level, seed).alarm_ for seed in range(30)) >= 20
    assert sum(watched(0.9 * level, seed).alarm_ for seed in range(30)) <= 10


def test_silence_under_a_loose_certificate_does_not_read_as_health():
    watch = feed(Monitor(claiming(upper=10)), np.linspace(1, 3, 500))
    assert str(watch).startswith("No alarm, but the loss is above its estimate")
    assert watch.summary()["detectable_loss"] > 10
    frame, y = new_rows("vote")
    assert "too early" in str(Monitor(fitted("vote")).update(frame[:1], y[:1]))


def test_a_group_counts_once_by_its_mean():
    rng = np.random.default_rng(0)
    groups, losses = rng.integers(40, size=300), rng.exponential(1.5, 300)
    watch = feed(Monitor(claiming(coverage=0.99, unit="group")), losses, groups=groups)
    means = pd.Series(losses).groupby(groups).mean()
    assert watch.evidence_ == feed(Monitor(claiming(coverage=0.99)), means).evidence_
    with pytest.raises(InputError, match="the group '7' has already been counted"):
        feed(watch, [1.0, 2.0], groups=[50.0, 7.0])
    with pytest.raises(InputError, match="name each row's group"):
        feed(watch, [1.0])
    with pytest.raises(InputError, match="about rows"):
        feed(Monitor(claiming()), [1.0], groups=[1])


def test_series_are_paired_with_the_rows_by_their_index():
    frame, y = new_rows("plain")
    frame.index = [f"sale {k}" for k in frame.index]
    y, times = pd.Series(y + 0.2, frame.index), pd.Series(range(200), frame.index)
    straight = Monitor(fitted("plain")).update(frame, y, times).summary()
    assert Monitor(fitted("plain")).update(frame, y[::-1], times[::-1]).summary() == straight


def test_a_bound_of_zero_forgives_rounding_but_not_errors():
    y = np.random.default_rng(0).normal(size=3000)
    exact = np.column_stack([y] * 7)
    blend = certify(exact[:1000], y[:1000], [1 / 7] * 7).blend
    assert blend.certificate_.upper < 1e-30
    assert (blend.predict(exact) != y).any()
    watch = Monitor(blend).update(exact[1000:2000], y[1000:2000])
    assert "The bound is 0" in str(watch)
    assert watch.update(exact[2000:], y[2000:] + 1e-6 * (y[2000:] > 1)).alarm_


@pytest.mark.parametrize("size", [1e-100, 1e100])
def test_units_do_not_matter(size):
    predictions, y = table(1500)

    def watched(unit):
        blend = certify(unit * predictions[:999], unit * y[:999], [0.2] * 5, fresh=True).blend
        return Monitor(blend).update(unit * (predictions[999:] + 0.05), unit * y[999:]).summary()

    plain, scaled = watched(1), watched(size)
    assert scaled["evidence"] == pytest.approx(plain["evidence"], rel=0.01)
    assert scaled["all"]["high"] / size**2 == pytest.approx(plain["all"]["high"])


def test_a_target_outside_the_range_is_counted_with_a_warning():
    frame, y = new_rows("clipped")
    with pytest.warns(PacblendWarning, match="On 200 new rows so far, the target is outside"):
        assert Monitor(fitted("clipped")).update(frame, y + 2).alarm_


def test_the_rows_of_the_fit_are_no_news():
    with pytest.warns(PacblendWarning, match="rows that the blend was fitted"):
        Monitor(fitted("plain")).update(*KINDS["plain"][0](400, 0))


def test_a_certificate_on_folds_is_watched_with_its_own_assumption():
    predictions, y = table(3000)
    folds = np.arange(2000) % 4
    blend = BlendRegressor().fit(predictions[:2000], y[:2000], folds=folds, trust_folds=True)
    watch = Monitor(blend).update(predictions[2000:2500], y[2000:2500])
    assert not watch.alarm_
    assert "mean of its folds" in watch._repr_html_()
    assert watch.update(predictions[2500:] + 0.2, y[2500:]).alarm_


def test_what_cannot_be_watched_is_told_why():
    predictions, y = table(200)
    ranged = result_of(fitted("clipped"))
    for blend, reason in [
        (BlendRegressor().fit(predictions, y, time_ordered=True), "ordered in time"),
        (BlendRegressor().fit(predictions, y, out_of_fold=True), "out of fold"),
        (BlendRegressor().fit(predictions, y, sample_weight=1 + y), "weighted rows"),
        (replace(ranged, certificate=replace(ranged.certificate, upper=1.0)), "vacuous"),
        (fitted("regression"), "no certificate"),
        ("blend.json", "Pass a fitted"),
    ]:
        with pytest.raises(InputError, match=reason):
            Monitor(blend)
    with pytest.raises(InputError, match="alpha"):
        Monitor(ranged, alpha=5)
    with pytest.raises(InputError, match="rows_per_time"):
        Monitor(ranged, rows_per_time=0.5)


def test_a_refused_batch_leaves_no_trace(monkeypatch):
    monkeypatch.setattr(arrivals, "_MOST_ROWS", 50)
    watch, losses = feed(Monitor(claiming()), np.linspace(0, 1, 40)), np.linspace(5, 6, 200)
    before = pickle.dumps(watch)
    with pytest.raises(InputError, match=r"Row 200 .* too large"):
        feed(watch, np.r_[losses, 1e200], np.arange(201))
    with pytest.raises(InputError, match=r"Row 199 .*'time'.* missing"):
        feed(watch, losses, np.r_[np.arange(199), np.nan])
    assert pickle.dumps(watch) == before
    assert feed(pickle.loads(before), losses).alarm_


def test_memory_grows_by_a_few_bytes_a_row():
    def peak(rows):
        cells, y = np.zeros((rows, 1)), np.random.default_rng(0).random(rows)
        watch = Monitor(claiming())
        tracemalloc.start()
        watch.update(cells, y)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(10)
    assert peak(8 * 2**16) - peak(2 * 2**16) < 20 * 6 * 2**16


def test_a_notebook_shows_the_verdict_with_names_as_text():
    predictions, y = table(400, 2)
    frame = pd.DataFrame(predictions, columns=["<b>one", "two"])
    watch = Monitor(BlendRegressor().fit(frame[:300], y[:300]))
    assert watch._repr_html_() is None
    html = watch.update(frame[300:], y[300:])._repr_html_()
    assert "No alarm" in html
    assert "&lt;b&gt;one" in html
