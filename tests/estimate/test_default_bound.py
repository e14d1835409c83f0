"""The default bound can stand beside figures over all rows, and a trimmed one says what it is."""

import numpy as np
import pytest

from pacblend import BlendRegressor, Certificate, certify, load


def skewed(rows, seed):
    rng = np.random.default_rng(seed)
    mean = rng.normal(100, 10, rows)
    return mean[:, None] + rng.normal(3, 2, (rows, 3)), mean + rng.lognormal(0, 1.1, rows)


def test_the_error_over_all_rows_is_seldom_above_it():
    (new, truth), misses, trimmed_misses = skewed(200_000, 99), 0, 0
    for seed in range(20):
        blend = BlendRegressor("progressive").fit(*skewed(3000, seed))
        risk, certificate = np.mean(np.square(blend.predict(new) - truth)), blend.certificate_
        assert blend.estimate_ < certificate.upper
        assert not certificate.trimmed
        misses += certificate.upper < risk
        trimmed_misses += certificate.trimmed_upper < risk
    assert misses <= 3 < 10 <= trimmed_misses  # the loss has a kurtosis in the thousands


@pytest.mark.parametrize("way", ["auto", "star", "holdout", "groups", "weights", "given"])
def test_no_way_to_a_bound_leaves_it_below_the_estimate(way):
    X, y = skewed(2000, 0)
    y[5] += 500
    more = {"groups": {"groups": np.arange(2000) // 2}, "weights": {"sample_weight": X[:, 0]}}
    if way == "given":
        blend = certify(X, y, [0.5, 0.5, 0], fresh=True).blend
    elif way == "holdout":
        blend = BlendRegressor(holdout=0.9).fit(X, y)
    else:
        blend = BlendRegressor(way if way == "star" else "auto").fit(X, y, **more.get(way, {}))
    assert blend.estimate_ < blend.certificate_.upper
    assert not blend.certificate_.vacuous
    assert "approximate, and no guarantee" in str(blend.certificate_)


def test_raising_never_lowers():
    found = Certificate(5.0, 0.05, 0.99, "squared", 9.0, 100, "fresh", ())
    assert found.raised(1.0, 0.1).upper == 5
    assert found.raised(8.0, 1.0).upper > 9
    assert not found.raised(8.0, 1.0).vacuous


def test_a_named_coverage_gives_a_trimmed_bound_beside_its_own_estimate(tmp_path):
    X, y = skewed(3000, 1)
    blend = BlendRegressor(coverage=0.95).fit(X, y)
    certificate, losses = blend.certificate_, np.sort(np.square(blend.cv_predictions_ - y))
    expected = losses[: round(certificate.coverage * 3000)].mean()
    assert certificate.trimmed_estimate == pytest.approx(expected, rel=0.005)
    assert certificate.trimmed_estimate < certificate.upper < blend.estimate_
    assert str(certificate).count("trimmed RMSE") == 2
    blend.save(tmp_path / "blend.json")
    assert load(tmp_path / "blend.json").certificate_ == certificate
