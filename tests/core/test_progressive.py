"""The progressive blend against a literal, row-by-row transcription of its definition."""

import math
from dataclasses import replace

import numpy as np
import pytest
from core_support import class_table, table
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from pacblend import BlendClassifier, BlendRegressor
from pacblend._certify import progressive as core
from pacblend._certify import staged
from pacblend._certify.region import Claim
from pacblend._combiners import METHODS
from pacblend._data.sources import ArraySource, Batch, Source
from pacblend._data.task import Task
from pacblend._engine.hashing import BUCKETS, bucket_labels, tie_breaks
from pacblend._engine.histogram import Histogram
from pacblend._losses import Absolute, Squared
from pacblend._stages.quadratic import gram_stages
from pacblend._stages.schedule import default_schedule
from pacblend.bounds._wealth import default_stakes


def betting(values, orders, delta, low=0.0):
    n = len(values) / orders
    stakes, prior = default_stakes(n, delta)
    growth = np.log1p(-np.outer(stakes, values)).sum(axis=1) / orders

    def excess(mean):
        return special.logsumexp(growth - n * np.log1p(-stakes * mean), b=prior) + math.log(delta)

    return 1.0 if excess(1) < 0 else optimize.brentq(excess, low, 1, xtol=1e-15)


def literal(errors, aside=0, scale=None, sizes=None):
    """Weights, scaled losses of the scored pairs, their units and the scale."""
    units = np.split(errors, np.cumsum(sizes if sizes is not None else [1] * len(errors))[:-1])
    numbers = np.arange(len(units))
    scores = np.array([(unit**2).max() for unit in units])
    ranked = np.lexsort((tie_breaks(0, numbers), scores))
    kept = np.isin(numbers, ranked[: len(units) - aside])
    scale = scores[ranked[-aside]] if aside else scale
    buckets, schedule = bucket_labels(0, numbers), default_schedule(kept.sum())
    grams = np.zeros((BUCKETS + 1, errors.shape[1], errors.shape[1]))
    for i in numbers:
        grams[buckets[i] if kept[i] else BUCKETS] += units[i].T @ units[i] / len(units[i])
    stages = gram_stages(
        grams, np.bincount(buckets[kept], minlength=BUCKETS).astype(float), schedule
    )
    pairs = []
    for order, path in zip(schedule.orders.tolist(), stages, strict=True):
        for i in numbers:
            if earlier := [
                s for s, k in enumerate(schedule.refits) if k <= order.index(buckets[i])
            ]:
                pairs.append((i, path[earlier[-1]], np.mean((units[i] @ path[earlier[-1]]) ** 2)))
    who, weights, losses = map(np.array, zip(*pairs, strict=True))
    inside = kept[who]
    return weights[inside].mean(axis=0), losses[inside] / scale, who[inside], scale


def assert_just_above(found, exact):
    assert exact <= found <= exact + 2e-4 * abs(exact)


def orders(n):
    return len(default_schedule(n).orders)


def test_declared_range_matches_the_definition():
    predictions, y = table()
    blend = BlendRegressor("progressive", y_range=(0, 1)).fit(predictions, y)
    weights, losses, *_ = literal(np.clip(predictions, 0, 1) - y[:, None], scale=1.0)
    np.testing.assert_allclose(blend.weights_, weights, atol=1e-10)
    np.testing.assert_allclose(blend.predict(predictions), np.clip(predictions, 0, 1) @ weights)
    assert_just_above(blend.certificate_.upper, betting(losses, orders(600), 0.05))
    assert blend.certificate_.coverage == 1


@pytest.mark.parametrize("tied", [False, True])
def test_no_range_matches_the_definition(tied):
    predictions, y = table(noise=0.3)
    if tied:
        predictions, y = np.clip(predictions.round(), 0, 1), y.round()
    blend = BlendRegressor("progressive").fit(predictions, y)
    weights, losses, _, scale = literal(predictions - y[:, None], 1)
    np.testing.assert_allclose(blend.weights_, weights, atol=1e-10)
    assert blend.certificate_.coverage == pytest.approx(0.0125 ** (1 / 600), abs=1e-12)
    assert_just_above(blend.certificate_.upper, scale * betting(losses, orders(599), 0.0375))


def test_groups_match_the_definition():
    sizes = np.random.default_rng(0).integers(1, 9, 150)
    predictions, y = table(sizes.sum())
    groups = np.repeat(np.arange(150), sizes)
    weights, losses, _, scale = literal(predictions - y[:, None], 1, sizes=sizes)
    firsts = np.cumsum(sizes) - sizes  # scatter the rows, keeping the order of first appearance
    order = np.r_[firsts, np.setdiff1d(np.arange(len(y)), firsts)[::-1]]
    names = [f"customer {g}" for g in groups[order]]
    blend = BlendRegressor("progressive").fit(predictions[order], y[order], groups=names)
    np.testing.assert_allclose(blend.weights_, weights, atol=1e-10)
    assert_just_above(blend.certificate_.upper, scale * betting(losses, orders(149), 0.0375))
    assert (blend.certificate_.rows, blend.certificate_.unit) == (150, "group")


def test_gain_and_certificate_share_delta():
    predictions, y = table(noise=0.2)
    errors = np.clip(predictions, 0, 1) - y[:, None]
    blend = BlendRegressor("progressive", y_range=(0, 1)).fit(predictions, y, baseline=4)
    _, losses, who, *_ = literal(errors, scale=1.0)
    assert_just_above(blend.certificate_.upper, betting(losses, orders(600), 0.025))
    excess = betting(losses - errors[who, 4] ** 2, orders(600), 0.025, low=-1)
    assert_just_above(-blend.gain_.lower, excess)
    assert blend.gain_.shown


def test_max_models_pays_for_the_support():
    predictions, y = table(d=7)
    blend = BlendRegressor("progressive", y_range=(0, 1), max_models=3).fit(predictions, y)
    support = np.flatnonzero(blend.weights_)
    assert len(support) == 3
    weights, losses, *_ = literal(np.clip(predictions[:, support], 0, 1) - y[:, None], scale=1.0)
    np.testing.assert_allclose(blend.weights_[support], weights, atol=1e-10)
    assert_just_above(
        blend.certificate_.upper, betting(losses, orders(600), 0.05 / math.comb(7, 3))
    )


def fit(predictions, y, loss=None, cuts=(), threads=1, coverage=None, method="progressive"):
    task = Task(loss or Squared(), tuple(map(str, range(predictions.shape[1]))))
    edges = [0, *cuts, len(y)]
    batches = [Batch(a, predictions[a:b], y[a:b]) for a, b in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    source = Source([lambda b=b: [b] for b in batches], None, predictions.size)
    source.threads = threads
    return core.fit_and_score(
        source, task, Claim(coverage=coverage), staged.Recipe(METHODS[method])
    )


def coefficients(stages):
    if hasattr(stages, "weights"):
        return stages.widened(stages.weights)
    return np.array([[stage.coefficients for stage in order] for order in stages.stages])


KINDS = {
    "gram": (6, {}),
    "wide": (600, {}),
    "signed": (6, {"method": "signed"}),
    "wide signed": (520, {"method": "signed"}),
    "absolute": (6, {"loss": Absolute()}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_later_folds_do_not_reach_earlier_stages(kind):
    d, options = KINDS[kind]
    predictions, y = table(400, d)
    predictions[0, 0] += 50  # the row that is set aside, before and after
    before = fit(predictions, y, **options).stages
    schedule, stage = before.schedule, len(before.schedule.refits) // 2
    later = np.isin(bucket_labels(0, np.arange(400)), schedule.orders[1, schedule.refits[stage] :])
    later[0] = False
    changed = predictions.copy()
    changed[later] = y[later, None] + 3 * (predictions - y[:, None])[later, ::-1]
    after = fit(changed, y, **options).stages
    old, new = (coefficients(stages)[1] for stages in (before, after))
    np.testing.assert_allclose(old[: stage + 1], new[: stage + 1], atol=1e-12)
    assert np.abs(old[-1] - new[-1]).max() > 1e-3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("coverage", [None, 0.9])
def test_partitions_and_threads_change_nothing(kind, coverage):
    d, options = KINDS[kind]
    predictions, y = table(300, d)
    whole = fit(predictions, y, coverage=coverage, **options)
    split = fit(predictions, y, cuts=[1, 2, 77, 210], threads=3, coverage=coverage, **options)
    np.testing.assert_allclose(
        split.predictor.summary_weights(d), whole.predictor.summary_weights(d), atol=1e-9
    )
    assert split.statements()[0].upper == pytest.approx(whole.statements()[0].upper, rel=1e-9)
    assert split.diagnostics.risks == pytest.approx(whole.diagnostics.risks)
    assert split.diagnostics.constant_risk == pytest.approx(whole.diagnostics.constant_risk)


@pytest.mark.parametrize("method", ["progressive", "uniform"])
@pytest.mark.parametrize(("order", "dtype", "y_range"), [("C", "f8", None), ("F", "f4", (0, 1))])
def test_kernels_agree_with_numpy(monkeypatch, method, order, dtype, y_range):
    predictions, y = table(3000, 9)
    predictions = np.asarray(predictions, dtype, order=order)
    blend = BlendRegressor(method, y_range=y_range)
    baseline = 3 if method == "progressive" else None
    plain = blend.fit(predictions, y, baseline=baseline)._result
    monkeypatch.setattr(staged, "COMPILED_CELLS", 0)
    blend.fit(predictions, y, baseline=baseline)
    np.testing.assert_allclose(blend.weights_, plain.predictor.weights, atol=1e-10)
    assert blend.certificate_.upper == pytest.approx(plain.certificate.upper, rel=1e-10)
    assert baseline is None or blend.gain_.lower == pytest.approx(plain.gain.lower, rel=1e-9)
    predictions[1234, 5] = np.inf
    with pytest.raises(ValueError, match=r"Row 1234 .*'x5'.*inf"):
        blend.fit(predictions, y)


def test_wide_tables_lose_little_to_the_whole_gram_matrix():
    predictions, y = table(6000, 700)
    wide = BlendRegressor().fit(predictions[:1000, :], y[:1000])
    narrow = BlendRegressor().fit(predictions[:1000, :500], y[:1000])
    risk = np.mean((wide.predict(predictions[1000:]) - y[1000:]) ** 2)
    assert risk < 1.25 * np.mean((narrow.predict(predictions[1000:, :500]) - y[1000:]) ** 2)
    assert len(BlendRegressor(max_models=4).fit(predictions[:500], y[:500]).used_models_) <= 4


def test_a_wild_row_leaves_the_digits_of_the_others_alone():
    predictions, y = table()
    predictions[7, 2] = 1e12
    mild = BlendRegressor().fit(predictions, y).weights_
    predictions[7, 2] = 1e100
    np.testing.assert_allclose(BlendRegressor().fit(predictions, y).weights_, mild, atol=1e-12)


def test_rows_that_change_between_passes_are_refused():
    predictions, y = table()

    def part():
        yield Batch(0, predictions.copy(), y)
        predictions[5, 0] = np.nextafter(predictions[5, 0], 9)

    with pytest.raises(ValueError, match="changed between two passes"):
        core.fit_and_score(Source([part], None, 0), Task(Squared(), tuple("abcde")), Claim())


@pytest.mark.parametrize("y_range", [None, (0, 1)])
def test_signed_ships_the_mean_of_the_stages_that_were_scored(y_range):
    predictions, y = table(1200)
    predictions = 0.2 + 0.5 * predictions
    task = Task(Squared(y_range), tuple("abcde"))
    found = core.fit_and_score(
        ArraySource(Batch(0, predictions, y)), task, Claim(), staged.Recipe(METHODS["signed"])
    )
    stages, prepared = found.stages, task.loss.prepare(predictions)
    limits = y_range or (prepared.min(axis=1), prepared.max(axis=1))
    buckets = bucket_labels(0, np.arange(1200))
    kept = np.ones(1200, bool)
    kept[((prepared - y[:, None]) ** 2).max(axis=1).argmax()] = y_range is not None
    total, pairs, losses = 0, 0, []
    for order, stage in np.ndindex(8, 8):
        line = stages.stages[order][stage]
        predicted = np.clip(prepared @ line.coefficients + line.intercept, *limits)
        rows = (stages.schedule.scoring_stage()[order, buckets] == stage) & kept
        total, pairs = total + rows.sum() * predicted, pairs + rows.sum()
        losses.append((predicted - y)[rows] ** 2 / found.region.caps[0])
    np.testing.assert_allclose(found.predictor.apply(task.loss, predictions), total / pairs)
    exact = betting(np.concatenate(losses), 8, found.region.budget.level("risk"))
    assert_just_above(found.statements()[0].upper, found.region.caps[0] * exact)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30), st.floats(1e-3, 0.999))
def test_the_histogram_errs_on_the_safe_side(values, stake):
    values = np.array(values)
    atoms, masses = Histogram(1.0).add(values[:3]).merge(Histogram(1.0).add(values[3:])).atoms()
    assert masses.sum() == pytest.approx(len(values))
    assert atoms @ masses == pytest.approx(values.sum(), abs=1e-12)
    assert np.log1p(-stake * atoms) @ masses <= np.log1p(-stake * values).sum() + 1e-12


def test_fold_labels_are_uniform_and_independent():
    labels = bucket_labels(3, np.arange(200_000)).astype(int)
    other = bucket_labels(4, np.arange(200_000))
    for first, second in ((labels[:-1], labels[1:]), (labels, other)):
        cells = np.bincount(first * BUCKETS + second, minlength=BUCKETS**2)
        assert 1e-3 < stats.chisquare(cells).pvalue < 1 - 1e-3


def test_two_classes_give_the_binary_brier_score_in_every_form():
    probabilities, y = class_table(classes=2)
    cube = BlendClassifier().fit(probabilities, y).certificate_
    plain = BlendRegressor(y_range=(0, 1)).fit(probabilities[:, :, 1], y).certificate_
    assert replace(cube, loss="squared", assumptions=plain.assumptions) == plain
