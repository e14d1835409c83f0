"""The certificate on an average round's gain, and the interval on the total."""

import numpy as np
import pytest
from online_support import forecasts, nixtla
from scipy.optimize import brentq
from scipy.special import logsumexp

from pacblend import OnlineBlend
from pacblend._online.comparison import over_rounds
from pacblend._online.sequential import WIDTH, Streams, bet, least_sums, shares
from pacblend._online.snapshots import SLOTS, Snapshots


def by_the_formula(gains, delta):
    stakes, masses = np.geomspace(0.8, 0.01, 10), 1 / np.arange(1, 11)
    means = np.append(0, np.cumsum(gains)[:-1] / np.arange(1, len(gains)))
    centres = np.minimum(means[:, None], 0.9 / stakes - 1)
    logs = (stakes * centres + np.log1p(stakes * (gains[:, None] - centres))).sum(axis=0)
    masses /= masses.sum()
    return brentq(lambda s: logsumexp(logs - stakes * s, b=masses) + np.log(delta), -1e4, 1e4)


def gains_over(rival, issued, y, time):
    rows = ~np.isnan(rival)
    b, ours = (np.bincount(time[rows], (p - y)[rows] ** 2, time.max() + 1) for p in (rival, issued))
    with np.errstate(invalid="ignore"):
        return (b - ours) / np.maximum(b, ours)


@pytest.mark.parametrize("delay", [1, 3])
def test_the_bound_over_a_baseline_is_the_formulas(delay):
    _, P, y, time, series = forecasts(rounds=300, absent=0.5)
    blend = OnlineBlend(delay=delay).fit(P, y, time, series, baseline=P[:, 2])
    gains = gains_over(P[:, 2], blend.predictions_, y, time)
    streams = [part[~np.isnan(part)] for part in (gains[s::delay] for s in range(delay))]
    rounds = sum(map(len, streams))
    assert blend.gain_.rounds == rounds < 300
    expected = sum(by_the_formula(part, 0.05 / delay) for part in streams) / rounds
    assert blend.gain_.lower == pytest.approx(expected)
    assert blend.gain_.estimate == pytest.approx(np.nanmean(gains))


def test_the_bound_over_every_model_pays_for_each():
    _, P, y, time, series = forecasts(rounds=300, absent=0)
    blend = OnlineBlend().fit(P, y, time, series)
    sums = [by_the_formula(gains_over(p, blend.predictions_, y, time), 0.9 * 0.05 / 4) for p in P.T]
    assert blend.gain_.lower == pytest.approx(min(sums) / 300)


def test_overlapping_horizons_are_split_into_streams():
    frame = nixtla(cutoffs=90, dates=False)
    blend = OnlineBlend().fit(frame, baseline="Naive")
    columns = (
        frame.Naive.to_numpy(),
        blend.predictions_,
        frame.y.to_numpy(),
        frame.cutoff.to_numpy(),
    )
    sums = [by_the_formula(gains_over(*columns)[s::3], 0.9 * 0.05 / 3) for s in range(3)]
    assert blend.gain_.lower == pytest.approx(sum(sums) / 90)


def test_no_stream_goes_on_before_its_outcomes_are_due():
    times = np.arange(200.0)
    dues = times + np.random.default_rng(0).integers(1, 6, 200)
    _, chosen = Streams(np.zeros((0, 2))).assign(np.arange(200), times, dues, 1)
    for stream in set(chosen):
        assert (dues[chosen == stream][:-1] <= times[chosen == stream][1:]).all()


def test_latecomers_never_overspend_or_change_an_earlier_share():
    assert 0.999 < shares(4, 5000).sum() <= 1
    assert (shares(4, 5000)[:6] == shares(4, 6)).all()


def ever_wrong(delay, streams, runs=300, rounds=120, delta=0.3):
    """Gains of ±0.9 around a drifting mean, whose luck lasts as long as the delay."""
    rng = np.random.default_rng(0)
    luck = np.repeat(rng.uniform(size=(rounds // delay, runs)), delay, axis=0)
    chance = 0.5 + 0.3 * np.sin(np.arange(rounds) / 20)[:, None]
    gains, expected = np.where(luck < chance, 0.9, -0.9), 0.9 * (2 * chance - 1)
    rival, blend = np.minimum(1 + gains, 1), np.minimum(1 - gains, 1)
    bets, wrong = np.zeros((streams, runs, WIDTH)), np.zeros(runs, bool)
    for t in range(rounds):
        bets[t % streams] = bet(bets[t % streams], rival[t : t + 1], blend[t : t + 1])[-1]
        lower = least_sums(bets, np.array(delta / streams)).sum(axis=0) / (t + 1)
        wrong |= lower > expected[: t + 1].mean()
    return wrong.mean()


def test_it_is_seldom_ever_wrong_and_only_thanks_to_the_streams():
    assert 0.03 < ever_wrong(delay=1, streams=1) <= 0.3
    assert ever_wrong(delay=8, streams=8) <= 0.3 < ever_wrong(delay=8, streams=1)


def test_the_totals_interval_allows_for_autocorrelation():
    """Both losses are slow waves of the same mean, so the true share is 0."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        losses = [np.convolve(e, np.ones(10), "valid") ** 2 for e in rng.normal(size=(2, 409))]
        history = np.cumsum(
            np.vstack([[0, 0, 0], np.column_stack([np.ones(400), *losses])]), axis=0
        )
        _, low, high = over_rounds(history[::2], 400, 1)
        covered.append(low is None or low <= 0 <= high)
    assert 0.88 < np.mean(covered) < 0.99


def test_snapshots_are_the_same_however_they_are_extended():
    kept, rounds = Snapshots.blank(), 0
    for more in (1, 150, 50, 1, 700, 3, 5000):
        kept = kept.extended(more, rounds + 1.0 + kept.wanted(more)[:, None])
        rounds += more
        stride = kept.rows[0, 0]
        assert len(kept.rows) == rounds // stride
        assert (kept.rows[:, 0] == stride * np.arange(1, len(kept.rows) + 1)).all()
        assert min(rounds, SLOTS // 2) <= len(kept.rows) <= SLOTS
