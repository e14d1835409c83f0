"""A corrected blend's certificate: no leak, true caps, every choice paid for."""

import math
from dataclasses import replace

import numpy as np
import pytest
from combiner_support import chances, counts, cubes, numbers, scored, task_of
from scipy.optimize import brentq
from scipy.special import logsumexp

from pacblend import BlendRegressor
from pacblend._certify.bets import region_stakes
from pacblend._certify.region import Claim
from pacblend._certify.staged import Recipe, fit_stages
from pacblend._codec import encoded
from pacblend._combiners import METHODS, base
from pacblend._data.sources import ArraySource, Batch, Source
from pacblend._engine.hashing import bucket_labels
from pacblend._losses import LOSSES, Absolute, BinaryBrier, Brier, LogLoss, Pinball, Squared
from pacblend._stages.support import Limit

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")


def margins(n):
    given, y = chances(n)
    given[:, :2] = 40 * given[:, :2] - 15
    return given, y


KINDS = {
    "squared": (Squared(), numbers),
    "range": (Squared((0, 20)), numbers),
    "absolute": (Absolute(), numbers),
    "pinball": (Pinball(None, 0.8), numbers),
    "squared-log": (LOSSES["squared-log"](), numbers),
    "percentage": (LOSSES["percentage"](), counts),
    "poisson": (LOSSES["poisson"](), counts),
    "brier": (BinaryBrier(), chances),
    "log": (LogLoss(), chances),
    "margins": (LogLoss(), margins),
    "classes": (LogLoss(3), cubes),
    "brier classes": (Brier(), cubes),
}


def rows_of(kind, n=400, **more):
    predictions, y = KINDS.get(kind, KINDS["squared"])[1](n)
    return Batch(0, predictions, y + (kind == "percentage"), **more)


def with_context(rows):
    rng, n = np.random.default_rng(1), len(rows.y)
    return replace(rows, context=np.column_stack([rng.integers(4, size=n), rng.normal(size=n)]))


@pytest.mark.parametrize(
    "kind", ["squared", "sampled", "wide", "pinball", "poisson", "margins", "classes"]
)
def test_later_buckets_reach_nothing_in_an_earlier_stage(kind, monkeypatch):
    if kind == "sampled":  # a stage then also has the Gram matrices of its buckets
        monkeypatch.setattr(base.RowCombiner, "rows_wanted", lambda self, task: 4)
    loss = KINDS.get(kind, KINDS["squared"])[0]
    rows = with_context(Batch(0, *numbers(60, 260)) if kind == "wide" else rows_of(kind, 240))
    if not loss.classifies:
        rows.predictions[0, 0] *= 500  # the row that is set aside, before and after

    def stages(rows):
        recipe = Recipe(METHODS["auto"])
        return fit_stages(ArraySource(rows), task_of(loss, rows), Claim(), recipe).candidates[1]

    before = stages(rows)
    schedule = before.schedule
    later = np.isin(
        bucket_labels(0, np.arange(len(rows.y))), schedule.orders[1, schedule.refits[0] :]
    )
    later[0] = False
    predictions, y, context = rows.predictions.copy(), rows.y.copy(), rows.context.copy()
    predictions[later] = predictions[later][::-1] * (1 if loss.classifies else 1.5)
    y[later], context[later] = (
        np.roll(y[later], 1) * (1 if loss.classifies else 2),
        context[later] + 7,
    )
    after = stages(Batch(0, predictions, y, context=context))
    np.testing.assert_equal(encoded(after.stages[1][0]), encoded(before.stages[1][0]))
    assert after.stages[1][1].reach != before.stages[1][1].reach


def test_the_sizes_of_groups_do_not_move_the_schedule(monkeypatch):
    monkeypatch.setattr(base.RowCombiner, "rows_wanted", lambda self, task: 120)

    def refits(sizes):
        rows = rows_of("squared", int(sizes.sum()), sizes=sizes)
        staged = fit_stages(
            ArraySource(rows), task_of(Squared(), rows), Claim(), Recipe(METHODS["auto"])
        )
        return staged.candidates[1].schedule.refits.tolist()

    assert refits(np.ones(1700, int)) == refits(np.tile([1, 1, 1, 20], 425))


def stage_losses(found, rows):
    """(orders, refits, rows), by each stage as it is shipped."""
    loss = found.region.loss

    def losses(stage):
        alone = replace(found.predictor, stages=(stage,), shares=np.ones(1))
        return loss.row_losses(alone.apply(loss, rows.predictions[:, alone.columns]), rows.y)

    return np.array([list(map(losses, order)) for order in found.stages.stages])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_no_row_of_a_region_passes_a_stages_cap(kind, weighted):
    loss, rng = KINDS[kind][0], np.random.default_rng(0)
    rows = rows_of(kind, 400)
    rows = replace(rows, weights=rng.uniform(1, 5, len(rows.y)) if weighted else None)
    claim = Claim(coverage=None if kind == "range" else 0.9)
    found = scored(loss, rows, claim, baseline=1, baseline_name="1")
    assert found.correction.shipped

    # Rows unlike any seen, of which those that obey every model's cap are kept.
    picks = rng.integers(len(rows.y), size=20_000)
    predictions, y = rows.predictions[picks], rows.y[picks]
    if loss.classifies:
        predictions, y = rng.permuted(predictions, axis=0), rng.permutation(y)
    else:
        predictions = predictions * rng.lognormal(0, 0.05, predictions.shape)
        y = y * rng.lognormal(0, 0.1, len(y))
        y = np.clip(y, *loss.y_range or (0, np.inf))
    weights = rng.uniform(0, 5, len(y)) if weighted else np.ones(len(y))
    alone = weights[:, None] * loss.model_losses(predictions, y)
    ours = weights * stage_losses(found, Batch(0, predictions, y))
    for wager in found.scores.wagers:
        caps = wager.region.limits
        rival = alone[:, 1] * caps.excess
        inside = ((alone - rival[:, None] <= caps.values) & (alone <= caps.losses)).all(axis=1)
        inside &= weights <= caps.heaviest
        assert inside.sum() > 300
        worst = (ours - rival)[..., inside].max(axis=2)
        assert (worst <= found.stages.caps(caps) * (1 + 1e-12)).all()


@pytest.mark.parametrize("kind", ["squared", "absolute"])
def test_the_caps_of_a_region_hold_on_its_own_rows(kind):
    loss, rows = (
        KINDS[kind][0],
        rows_of(kind, weights=np.random.default_rng(0).exponential(size=400)),
    )
    found = scored(loss, rows, Claim(coverage=0.85), baseline=1, baseline_name="1")
    alone = rows.weights[:, None] * loss.model_losses(rows.predictions, rows.y)
    for wager in found.scores.wagers:
        caps, kept = wager.region.limits, np.delete(np.arange(400), wager.region.aside)
        assert (alone[kept] <= caps.losses * (1 + 1e-12)).all()
        assert ((alone - caps.excess * alone[:, [1]])[kept] <= caps.values * (1 + 1e-12)).all()
        assert rows.weights[kept].max() <= caps.heaviest < rows.weights.max()


def betting(losses, orders, stakes, masses, delta):
    growth = np.log1p(-stakes[:, None] * losses).sum(axis=1) / orders

    def surplus(mean):
        wealth = growth - len(losses) / orders * np.log1p(-stakes * mean)
        return logsumexp(wealth, b=masses) + math.log(delta)

    return brentq(surplus, 0, (1 - 1e-9) / stakes.max())


@pytest.mark.parametrize(("kind", "size"), [("range", None), ("range", 3), ("classes", None)])
def test_the_bound_is_for_the_mean_of_the_stages_and_pays_for_the_choice(kind, size):
    loss, rows = KINDS[kind][0], rows_of(kind)
    found = scored(loss, rows, limit=size and Limit(size))
    assert found.correction.shipped
    assert len(found.predictor.columns) == (size or rows.predictions.shape[1])
    scoring = found.stages.schedule.scoring_stage()[:, bucket_labels(0, np.arange(400))]
    losses, mean, pooled = stage_losses(found, rows), 0, []
    for order, refit in np.ndindex(losses.shape[:2]):
        stage, at = found.stages.stages[order][refit], scoring[order] == refit
        mean += at.sum() * stage.apply(loss, rows.predictions[:, stage.models])
        pooled += list(losses[order, refit, at] / loss.largest)
    shipped = found.predictor.apply(loss, rows.predictions[:, found.predictor.columns])
    np.testing.assert_allclose(shipped, mean / len(pooled))

    delta = 0.05 / 2 / math.comb(5, size or 5)
    stakes = region_stakes(found.region, len(pooled) / len(losses), math.log(delta), True)
    exact = loss.largest * betting(np.array(pooled), len(losses), *stakes, delta)
    assert exact <= found.statements()[0].upper <= exact * 1.001


def test_the_plain_blend_pays_for_the_choice_too():
    rng = np.random.default_rng(0)
    predictions = rng.random((300, 3))
    y = np.clip(predictions.mean(axis=1) + 0.05 * rng.normal(size=300), 0, 1)
    auto = BlendRegressor("auto", y_range=(0, 1)).fit(predictions, y)
    plain = BlendRegressor("progressive", y_range=(0, 1), delta=0.025).fit(predictions, y)
    assert not auto.corrected_
    np.testing.assert_array_equal(auto.predict(predictions), plain.predict(predictions))
    assert auto.certificate_.upper == pytest.approx(plain.certificate_.upper, rel=1e-12)


@pytest.mark.parametrize("kind", ["squared", "classes"])
def test_the_sample_does_not_depend_on_partitions_or_threads(kind, monkeypatch):
    monkeypatch.setattr(base, "_SAMPLE_ROWS", 320)
    loss, rows = KINDS[kind][0], with_context(rows_of(kind, 4000))
    whole = scored(loss, rows)
    source = Source([lambda piece=piece: [piece] for piece in rows.pieces(450)], None, 0)
    source.threads = 2
    split = scored(loss, rows, source=source)
    assert whole.correction.shipped
    assert len(split.stages.material.sample) <= 320
    found = (one.predictor.apply(loss, rows.predictions, rows.context) for one in (whole, split))
    np.testing.assert_allclose(*found, rtol=1e-8)
    assert split.statements()[0].upper == pytest.approx(whole.statements()[0].upper, rel=1e-8)


@pytest.mark.parametrize(
    "options", [{"y_range": (0, 20)}, {"y_range": (0, 20), "max_models": 3}, {}]
)
def test_the_estimate_predicts_a_block_without_it(options):
    predictions, y = numbers(400)
    block = np.flatnonzero(bucket_labels(0, np.arange(400)) >= 28)
    y[block[0]] = 19.9  # the row that is set aside, if any is
    before = BlendRegressor("auto", **options).fit(predictions, y)
    changed = y.copy()
    changed[block[1:]] += 1
    changed[block[0]] = 19.8
    after = BlendRegressor("auto", **options).fit(predictions, changed)
    assert np.mean(np.square(before.cv_predictions_ - y)) < 0.7 * before._result.risks[0]
    np.testing.assert_allclose(after.cv_predictions_[block], before.cv_predictions_[block], 1e-9)
