"""Caps for each model, and the gain's own region, against a row-by-row transcription."""

import math

import numpy as np
import pytest
from core_support import class_table, table
from scipy import optimize, special, stats

from pacblend import BlendRegressor, certify
from pacblend._certify import progressive as core
from pacblend._certify import staged
from pacblend._certify.bets import region_stakes
from pacblend._certify.cuts import scales_from
from pacblend._certify.region import Claim
from pacblend._combiners import METHODS
from pacblend._data.sources import ArraySource, Batch, Source
from pacblend._data.task import Task
from pacblend._engine.hashing import bucket_labels, tie_breaks
from pacblend._losses import Absolute, Brier, Squared
from pacblend._stages.support import Limit

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")


def literal_cuts(losses, values, count, by_model=True):
    """The units set aside, in turn, and the caps; from (units, models) largest values."""
    ties, aside, caps = tie_breaks(0, np.arange(len(losses))), [], np.full(losses.shape[1], np.inf)
    for _ in range(count):
        scales = scales_from(losses[aside[:8]]) if aside and by_model else np.ones(len(caps))
        scores = ((values if aside else losses) / scales).max(axis=1)
        score, _, unit = max((scores[i], ties[i], i) for i in set(range(len(ties))) - set(aside))
        aside.append(unit)
        caps = np.minimum(caps, score * scales)
    return aside, caps


def literal_bound(found, region, value_of, cap_of, aside, uncounted, delta):
    """The bound, and the blend that it is for. ``value_of`` gives each unit's under weights."""
    stages, units = found.stages, np.arange(region.units)
    scoring = stages.schedule.scoring_stage()[:, bucket_labels(0, units)]
    paths, by_order = stages.widened(stages.weights), []
    for order, stage in np.ndindex(paths.shape[:2]):
        counted = np.setdiff1d(units[scoring[order] == stage], uncounted)
        if len(counted):
            weights = paths[order, stage]
            values = value_of(weights)[np.setdiff1d(counted, aside)]
            assert (values <= cap_of(weights) * (1 + 1e-12)).all()
            by_order.append((len(counted), values, weights))
    pairs, counted = sum(len(v) for _, v, _ in by_order), sum(count for count, *_ in by_order)
    factors = [count / counted * pairs / len(values) for count, values, _ in by_order]
    values = np.concatenate(
        [f * values for f, (_, values, _) in zip(factors, by_order, strict=True)]
    )
    largest = max(f * cap_of(weights) for f, (*_, weights) in zip(factors, by_order, strict=True))
    n = pairs / len(paths)
    stakes, prior = region_stakes(region, n, math.log(delta), blend=True)
    assert prior.sum() == pytest.approx(1)
    stakes = stakes / (region.caps.min() * max(factors))
    stakes, prior = stakes[stakes * largest < 1], prior[stakes * largest < 1]
    growth = np.log1p(-np.outer(stakes, values)).sum(axis=1) / len(paths)

    def excess(mean):
        return special.logsumexp(growth - n * np.log1p(-stakes * mean), b=prior) + math.log(delta)

    upper = optimize.brentq(excess, values.min(), largest, xtol=1e-15)
    return upper, sum(count * weights for count, _, weights in by_order) / counted


def most(units, coverage, level):
    return int((stats.binom.cdf(np.arange(units), units, 1 - coverage) <= level).sum())


def case(kind):
    """A loss, a table, its groups' sizes, and options."""
    predictions, y = table(1500, 5, noise=0.3)
    loss, sizes, options = Absolute() if kind == "absolute" else Squared(), None, {}
    if kind == "ties":
        predictions, y = predictions.round(), y.round()
    elif kind == "wild":
        predictions[:, 2] = y + 40 * (predictions[:, 2] - y)
    elif kind == "groups":
        sizes = np.tile([1, 4, 2, 3], 150)
    elif kind == "classes":
        loss, (predictions, y) = Brier(), class_table(1500)
    elif kind == "wide":
        predictions, y = table(450, 520)
    elif kind == "support":
        options = {"max_models": 2}
    return loss, Batch(0, predictions, 1.0 * y, sizes=sizes), options


def task_for(loss, rows, baseline=None):
    names = tuple(map(str, range(rows.predictions.shape[1])))
    classes = tuple("abc") if rows.predictions.ndim == 3 else ()
    name = None if baseline is None else "b"
    return Task(loss, names, classes=classes, baseline=baseline, baseline_name=name)


@pytest.mark.parametrize(
    ("kind", "coverage"),
    [(kind, 0.98) for kind in ("plain", "ties", "wild", "absolute", "classes", "support")]
    + [("plain", 0.992), ("groups", 0.96), ("wide", 0.97)],
)
def test_both_bounds_match_their_definitions(kind, coverage):
    loss, rows, options = case(kind)
    claim, task = Claim(coverage=coverage), task_for(loss, rows, baseline=1)
    found = core.fit_and_score(
        ArraySource(rows), task, claim, core.Recipe(limit=Limit(2) if options else None)
    )
    certificate, gain = found.statements()
    terms, units = loss.terms(rows.predictions, rows.y), rows.units
    each, rival = loss.value(terms), loss.value(terms)[:, 1]
    losses, count = rows.by_unit(np.maximum, each), most(units, coverage, 0.05 / 8)
    delta = 0.05 * 3 / 8 / math.comb(each.shape[1], options.get("max_models", each.shape[1]))
    reached = stats.beta.ppf(0.05 / 8, units + 1 - count, count)
    assert (certificate.coverage, gain.coverage) == pytest.approx((reached, reached), abs=1e-12)

    def loss_of(weights):
        return rows.unit_means(loss.value(terms @ weights))

    def excess_of(weights):
        return loss_of(weights) - rows.unit_means(rival)

    aside, caps = literal_cuts(losses, losses, count)
    region, power = found.region, 2 if loss.quadratic else 1
    assert region.aside.tolist() == sorted(aside)
    np.testing.assert_allclose(region.caps, caps)
    upper, weights = literal_bound(
        found,
        region,
        loss_of,
        lambda w: (w @ caps ** (1 / power)) ** power,
        aside,
        aside[:1],
        delta,
    )
    np.testing.assert_allclose(found.predictor.weights, weights, atol=1e-12)
    assert upper <= certificate.upper <= upper * 1.0002

    region = found.scores.wagers[1].region
    aside, caps = literal_cuts(losses, rows.by_unit(np.maximum, each - rival[:, None]), count)
    assert region.aside.tolist() == sorted(aside)
    np.testing.assert_allclose(region.caps, caps)
    least = -literal_bound(found, region, excess_of, caps.__matmul__, aside, aside[:1], delta)[0]
    charged = np.maximum(excess_of(weights)[aside], 0).sum()
    least = min(least, ((units - count) * least - charged) / units)
    assert least - 2e-4 * certificate.upper <= gain.lower <= least


def test_a_few_rows_weight_the_blend_by_the_region_itself():
    rows = Batch(0, *table(150, noise=0.3))
    found = core.fit_and_score(ArraySource(rows), task_for(Squared(), rows), Claim(coverage=0.8))
    errors, region = rows.predictions - rows.y[:, None], found.region
    roots, aside = np.sqrt(region.caps), region.aside
    upper, weights = literal_bound(
        found, region, lambda w: (errors @ w) ** 2, lambda w: (w @ roots) ** 2, aside, aside, 0.0375
    )
    np.testing.assert_allclose(found.predictor.weights, weights, atol=1e-12)
    assert upper <= found.statements()[0].upper <= upper * 1.0002


def test_a_stage_with_no_row_in_the_region_is_charged_its_cap():
    predictions, y = table(600, noise=0.3)
    emptied = bucket_labels(0, np.arange(600)) == 3
    predictions[emptied] += 50
    rows = Batch(0, predictions, y)
    found = core.fit_and_score(ArraySource(rows), task_for(Squared(), rows), Claim(coverage=0.9))
    wager, (histogram,) = found.scores.wagers[0], found.scores.histograms
    counted = found.stages.pairs(np.bincount(bucket_labels(0, np.arange(600))))
    assert wager.unseen == pytest.approx(emptied.sum() / counted.sum(), rel=0.1)
    alone = core.replace(wager, unseen=0).bound(histogram, -3)
    assert wager.bound(histogram, -3) == pytest.approx(alone + wager.unseen * (wager.worst - alone))
    assert wager.worst >= found.region.caps.min()


def test_signed_stages_have_one_cap():
    rows = Batch(0, *table(900))
    found = core.fit_and_score(
        ArraySource(rows),
        task_for(Squared(), rows),
        Claim(coverage=0.98),
        core.Recipe(METHODS["signed"]),
    )
    scores = np.square(rows.predictions - rows.y[:, None]).max(axis=1)
    np.testing.assert_allclose(found.region.caps, np.sort(scores)[-most(900, 0.98, 0.0125)])


@pytest.mark.parametrize(("coverage", "baseline"), [(None, None), (None, 4), (0.97, 4)])
@pytest.mark.parametrize("compiled", [False, True])
def test_ties_give_the_same_cuts_in_any_partition(monkeypatch, coverage, baseline, compiled):
    predictions, y = table(4000, noise=0.4)
    rows = Batch(0, predictions.round(), y.round())
    task, claim = task_for(Squared(), rows, baseline), Claim(coverage=coverage)
    whole = core.fit_and_score(ArraySource(rows), task, claim)
    monkeypatch.setattr(staged, "COMPILED_CELLS", 0 if compiled else math.inf)
    source = Source([lambda piece=piece: [piece] for piece in rows.pieces(310)], None, 1)
    source.threads = 3
    split = core.fit_and_score(source, task, claim)
    assert source.passes == (2 if coverage is None else 4)
    for one, other in zip(whole.scores.wagers, split.scores.wagers, strict=True):
        np.testing.assert_array_equal(one.region.aside, other.region.aside)
    (certificate, gain), (again, regained) = whole.statements(), split.statements()
    assert again.upper == pytest.approx(certificate.upper, rel=1e-9)
    assert gain is None or regained.lower == pytest.approx(gain.lower, rel=1e-9)


@pytest.mark.parametrize(("rows", "aside"), [(1, 1), (500, 1), (2000, 4), (3000, 7), (50_000, 8)])
def test_the_default_sets_aside_up_to_eight_rows(rows, aside):
    assert Claim().aside(Squared(), rows) == aside == min(8, max(1, most(rows, 0.995, 0.0125)))


def test_coverage_and_baseline_leave_the_weights_alone():
    predictions, y = table(2000)
    plain = BlendRegressor().fit(predictions, y).weights_
    other = BlendRegressor(coverage=0.95).fit(predictions, y, baseline=0.5 * y).weights_
    np.testing.assert_array_equal(plain, other)


def test_a_wild_model_of_no_weight_hardly_widens_a_bound():
    predictions, y = table(3000)
    wild, weights = np.c_[predictions, 1e6 * y], [0.5, 0.5, 0, 0, 0, 0]
    calm = BlendRegressor("progressive").fit(predictions, y).certificate_
    assert BlendRegressor("progressive").fit(wild, y).certificate_.upper < 1.1 * calm.upper
    calm = certify(predictions, y, weights[:5]).certificate
    assert certify(wild, y, weights).certificate.upper < 1.15 * calm.upper


def test_single_blow_ups_are_cut_and_not_excused():
    predictions, y = table(3000)
    calm = BlendRegressor().fit(predictions, y).certificate_
    predictions[[10, 2000], [3, 4]] += 1e4
    assert BlendRegressor().fit(predictions, y).certificate_.trimmed_upper < 2 * calm.upper


@pytest.mark.parametrize("options", [{}, {"holdout": 0.5}], ids=str)
def test_a_baseline_that_blows_up_widens_neither_bound(options):
    predictions, y = table(3000)
    rival = predictions[:, 4].copy()
    calm = BlendRegressor(**options).fit(predictions, y, baseline=rival)
    rival[::100] += 260
    wild = BlendRegressor(**options).fit(predictions, y, baseline=rival)
    assert wild.certificate_.upper == calm.certificate_.upper
    assert 0 < calm.gain_.lower < wild.gain_.lower < wild.gain_.estimate


def test_a_gain_in_the_row_set_aside_is_still_estimated():
    predictions, y = table(500)
    predictions[:, 0] = y + 0.2 * (predictions[:, 0] - y)
    predictions[123, 0] += 260
    gain = BlendRegressor().fit(predictions, y, baseline=0).gain_
    assert not gain.shown
    assert gain.estimate > 100
    assert "no sign" not in str(gain)


def test_a_useless_baseline_is_beaten_by_most_of_its_error():
    predictions, y = table(2000)
    predictions[:, 4] = y + 1000 + predictions[:, 4]
    gain = BlendRegressor().fit(predictions, y, baseline=4).gain_
    assert 0.9 * gain.estimate < gain.lower < gain.estimate


def heavy_gain(rows, seed, **options):
    rng = np.random.default_rng(seed)
    errors = rng.standard_t(2.5, (rows, 1)) + 0.35 * rng.normal(size=(rows, 3))
    return BlendRegressor("progressive", **options).fit(errors, np.zeros(rows), baseline=0).gain_


def test_rows_needed_come_true_and_allow_for_a_growing_cap(monkeypatch):
    needed = [heavy_gain(1200, seed).rows_needed for seed in range(5)]
    middle = int(np.median(needed))
    assert sum(heavy_gain(2 * middle, seed).shown for seed in range(5)) >= 4
    assert sum(heavy_gain(middle // 4, seed).shown for seed in range(5)) <= 1
    monkeypatch.setattr("pacblend._certify.gain._HEAVIEST", 0)
    assert np.median([heavy_gain(1200, seed).rows_needed for seed in range(5)]) < middle
