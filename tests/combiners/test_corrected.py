"""What `method="auto"` ships, through the public interface."""

import numpy as np
import pandas as pd
import pytest
from combiner_support import chances, counts, cubes, numbers
from core_support import named
from scipy.special import expit, logit
from scipy.stats import rankdata
from shipping_support import in_python, in_sqlite
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score

from pacblend import BlendClassifier, BlendRegressor, load
from pacblend._result.result import result_of

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")

BLENDS = {
    "squared": (BlendRegressor(), numbers, 0.3),
    "absolute": (BlendRegressor(loss="absolute"), numbers, 0.6),
    "pinball": (BlendRegressor(loss="pinball", quantile=0.9), numbers, 0.5),
    "rmsle": (BlendRegressor(metric="rmsle"), numbers, 0.5),
    "poisson": (BlendRegressor(loss="poisson"), counts, 0.85),
    "brier": (BlendClassifier(), chances, 0.8),
    "log": (BlendClassifier(loss="log"), chances, 0.8),
    "classes": (BlendClassifier(loss="log"), cubes, 0.85),
}


def outputs(blend, X, **more):
    return getattr(blend, "predict_proba", blend.predict)(X, **more)


def risk(blend, X, y, **more):
    found = outputs(blend, X, **more)
    two = found.shape[1:] == (2,)
    return result_of(blend).loss.row_losses(found[:, 1] if two else found, y).mean()


@pytest.mark.parametrize("given", ["rows", "weights and groups"])
@pytest.mark.parametrize("kind", BLENDS)
def test_a_correction_pays_and_the_weights_stay_plain(kind, given):
    blend, make, most = BLENDS[kind]
    rng, more = np.random.default_rng(7), {}
    if given != "rows":
        more = {"sample_weight": rng.uniform(0.5, 2, 800), "groups": rng.integers(200, size=800)}
    auto, plain = (
        clone(blend).set_params(method=method).fit(*make(800), **more)
        for method in ("auto", "progressive")
    )
    assert auto.corrected_
    assert not plain.corrected_
    np.testing.assert_allclose(auto.weights_, plain.weights_, atol=1e-12)
    new = make(5000, seed=1)
    assert risk(auto, *new) < most * risk(plain, *new)
    assert auto.estimate_ == pytest.approx(risk(auto, *new), rel=0.25)


def test_with_nothing_to_gain_a_correction_seldom_ships():
    shipped = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        predictions = rng.normal(size=(300, 4))
        y = predictions @ [0.4, 0.3, 0.2, 0.1] + rng.normal(size=300)
        shipped += BlendRegressor("auto").fit(predictions, y).corrected_
    assert shipped <= 6  # chance gives a lead of 3/4 of a standard error 23 times in 100


@pytest.mark.parametrize(("scale", "offset"), [(1e-60, 0), (1e60, 0), (1, 1e6)])
def test_the_units_do_not_matter(scale, offset):
    predictions, y = numbers(300)
    usual = BlendRegressor("auto").fit(predictions, y).predict(predictions)
    moved = scale * predictions + offset
    found = BlendRegressor("auto").fit(moved, scale * y + offset).predict(moved)
    np.testing.assert_allclose((found - offset) / scale, usual, rtol=1e-6)


def test_far_from_the_rows_seen_it_stays_sane():
    rng = np.random.default_rng(0)
    predictions, y = numbers()
    blend = BlendRegressor("auto").fit(predictions, y)
    far = rng.lognormal(0, 6, (2000, 5))
    found = blend.predict(far)
    assert blend.corrected_
    assert (found > 0).all()
    assert (found <= np.maximum(far.max(axis=1), y.max()) * (1 + 1e-9)).all()

    for make, shape in ((chances, (2000, 4)), (cubes, (2000, 3))):
        blend = BlendClassifier("auto", loss="log").fit(*make())
        far = (
            1.0 * rng.integers(2, size=shape)
            if make is chances
            else np.eye(3)[rng.integers(3, size=shape)]
        )
        found = blend.predict_proba(far)
        np.testing.assert_allclose(found.sum(axis=1), 1)
        assert found.min() >= 1e-3 / found.shape[1] * (1 - 1e-9)


@pytest.mark.parametrize("n", [1, 2, 7, 40])
@pytest.mark.parametrize("kind", ["squared", "pinball", "poisson", "log", "classes"])
def test_few_rows_and_constant_columns_are_fitted(kind, n):
    blend, make, _ = BLENDS[kind]
    predictions, y = make(n)
    predictions[:, 1:] = predictions[0, 0]
    blend = clone(blend).set_params(method="auto")
    if hasattr(blend, "classes"):
        blend.set_params(classes=list(range(predictions.ndim)))
    assert np.isfinite(outputs(blend.fit(predictions, y), predictions)).all()


def by_region(n, seed, classes=0):
    """Each model is good in one region, and the first only at short horizons too."""
    rng = np.random.default_rng(seed)
    region, horizon = rng.integers(3, size=n), rng.uniform(0, 30, n)
    noise = np.where(region[:, None] == np.arange(3), 0.1, 1.5) + [1, 0, 0] * horizon[:, None] / 15
    context = pd.DataFrame(
        {"region": np.array(["north", "it's", "south"])[region], "days": horizon}
    )
    if not classes:
        y = rng.normal(size=n)
        return pd.DataFrame(named(y[:, None] + noise * rng.normal(size=(n, 3)))), y, context
    truth = 2 * rng.normal(size=(n, 1, classes))
    odds = np.exp(truth + 2 * noise[..., None] * rng.normal(size=(n, 3, classes)))
    names = [f"m{j}:{k}" for j in range(3) for k in range(classes)]
    cells = (odds / odds.sum(axis=2, keepdims=True)).reshape(n, -1)
    y = (truth[:, 0] + rng.gumbel(size=(n, classes))).argmax(axis=1)
    return pd.DataFrame(cells, columns=names), y, context


@pytest.mark.parametrize(("classes", "most"), [(0, 0.6), (2, 0.95), (3, 0.95)])
def test_context_pays_and_is_saved_and_exported(classes, most, cli, tmp_path):
    blend = BlendClassifier("auto", loss="log") if classes else BlendRegressor("auto")
    X, y, context = by_region(1500, 0, classes)
    without, blend = clone(blend).fit(X, y), blend.fit(X, y, context=context)
    X, y, context = by_region(3000, 1, classes)
    assert risk(blend, X, y, context=context) < most * risk(without, X, y)

    X, context = X[:40], context[:40].copy()
    context.loc[0, "region"], context.loc[1, "days"], context.loc[2, "days"] = "new", np.nan, 1e9
    expected = outputs(blend, X, context=context)
    blend.save(path := tmp_path / "blend.json")
    np.testing.assert_allclose(outputs(load(path), X, context=context), expected, rtol=1e-14)
    for to, run in (("sqlite", in_sqlite), ("python", in_python)):
        found = run(cli("export", path, "--to", to, "--table", "scores")[1], X.join(context))
        found = found.filter(like="probability") if classes else found["prediction"]
        np.testing.assert_allclose(found.to_numpy(float), expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["poisson", "rmsle", "margins"])
def test_the_export_computes_what_predict_does(kind, cli, tmp_path):
    blend, make, _ = BLENDS.get(kind, BLENDS["log"])
    predictions, y = make(800)
    if kind == "margins":
        predictions[:, 0], predictions[:, 1] = logit(predictions[:, 0]), predictions[:, 1] ** 0.2
    X = pd.DataFrame(named(predictions))
    blend = clone(blend).set_params(method="auto").fit(X, y)
    assert blend.corrected_
    blend.save(path := tmp_path / "blend.json")
    found = in_sqlite(cli("export", path, "--to", "sqlite", "--table", "scores")[1], X[:50])
    found = found.filter(like="probability") if kind == "margins" else found["prediction"]
    np.testing.assert_allclose(found.to_numpy(float), outputs(blend, X[:50]), atol=1e-9)


@pytest.mark.parametrize(
    "disguise", [lambda p: 30 * logit(p) + 100, lambda p: expit(logit(p) + 3), lambda p: p * 1e4]
)
def test_scores_serve_as_well_as_probabilities(disguise):
    (given, y), (new, truth) = chances(1500), chances(5000, seed=1)
    usual = BlendClassifier("auto", loss="log").fit(given, y)
    blend = BlendClassifier("auto", loss="log").fit(disguise(given), y)
    loss = log_loss(truth, blend.predict_proba(disguise(new)))
    assert loss < 1.03 * log_loss(truth, usual.predict_proba(new))
    assert loss < blend.certificate_.upper
    if disguise(given).max() > 1:  # a rival that gives scores is calibrated too
        assert blend.improvement_.share < usual.improvement_.share + 0.05
        assert blend.weights_.min() > 0.1


def test_ranks_within_the_table_are_blended_but_not_certified():
    given, y = chances(800)
    blend = BlendClassifier("auto").fit(rankdata(given, axis=0), y)
    assert blend.certificate_ is None
    assert roc_auc_score(y, blend.cv_predictions_) > 0.83


def test_the_metric_picks_the_blend():
    predictions, y = numbers()

    def too_high(y, guesses):
        return np.mean(np.abs(guesses - y + 0.6))

    def fitted(metric):
        return BlendRegressor("auto", loss="squared", metric=metric).fit(low, y)

    low = y[:, None] - 0.6 + 0.1 * np.random.default_rng(0).normal(size=predictions.shape)
    assert fitted("mae").corrected_
    assert not fitted(too_high).corrected_


def test_a_correction_must_lead_on_later_rows():
    rng = np.random.default_rng(0)
    y = rng.normal(size=900)
    predictions = y[:, None] + 0.2 * rng.normal(size=(900, 3)) + (np.arange(900) < 600)[:, None]
    assert BlendRegressor("auto").fit(predictions, y).corrected_
    assert not BlendRegressor("auto").fit(predictions, y, time_ordered=True).corrected_


def test_trusted_folds_ship_the_plain_blend_and_say_what_that_gives_up():
    predictions, y = chances(1000)
    folds = np.random.default_rng(0).integers(5, size=1000)
    auto, plain = (
        BlendClassifier(method).fit(predictions, y, folds=folds, trust_folds=True)
        for method in ("auto", "progressive")
    )
    assert not auto.corrected_
    assert auto.certificate_ == plain.certificate_
    assert auto.estimate_ == plain.estimate_
    assert result_of(auto).correction.withheld
    assert result_of(auto).correction.gain > 0.2
