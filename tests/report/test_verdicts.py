"""What the page and the notebook say, for every kind of result."""

import html
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import config_context

from pacblend import BlendClassifier, BlendRegressor, RobustLinearRegression, certify, compare
from pacblend._report.blend_page import blend_page
from pacblend._report.comparison_page import comparison_page
from pacblend._result.result import result_of

RANGE = {"y_range": (0, 1)}


def text_of(estimator):
    markup = re.sub(r"<style>.*?</style>|<[^>]*>", " ", estimator._repr_html_(), flags=re.S)
    return " ".join(html.unescape(markup).split())


def page_of(blend):
    """The page's content, once each of its pictures has been drawn."""
    page = blend_page(result_of(blend))
    for picture in page.pictures:
        picture.draw(Figure().subplots())
    return page


def titles(page):
    return " ".join(picture.title for picture in page.pictures)


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_rounds_up_and_its_coverage_down(draw, seed):
    blend = BlendRegressor(coverage=0.9).fit(*draw(seed=seed))
    upper, coverage = re.search(
        r"at most ([\d.]+) certified on the best ([\d.]+)%", text_of(blend)
    ).groups()
    assert 1 <= float(upper) / blend.certificate_.upper**0.5 < 1.001
    assert 0.998 < float(coverage) / 100 / blend.certificate_.coverage <= 1


def test_a_bound_below_the_estimate_is_called_trimmed(draw):
    low = BlendRegressor(coverage=0.8).fit(*draw(3000))
    assert low.certificate_.upper < low.estimate_
    assert "Limit on trimmed RMSE" in text_of(low)
    assert "remaining rows" not in text_of(BlendRegressor(**RANGE).fit(*draw()))


def test_out_of_fold_promises_nothing(draw):
    blend = BlendRegressor().fit(*draw(), out_of_fold=True)
    assert "Certificate none" in text_of(blend)
    assert "Ship" not in text_of(blend)
    assert "at most" not in text_of(blend)
    assert "Projection" not in titles(page_of(blend))


def test_a_vacuous_bound_is_not_shown_as_a_result(draw):
    blend = BlendRegressor(**RANGE, delta=1e-4).fit(*draw(1))
    assert blend.certificate_.vacuous
    tile = page_of(blend).verdict.tiles[-1]
    assert (tile.value, tile.tone) == ("vacuous", "unproven")


def test_gain(draw):
    won = BlendRegressor(**RANGE).fit(*draw(3000), baseline="gamma")
    lower = float(re.search(r"Certified gain at least ([\d.]+)", text_of(won))[1])
    assert 0.999 < lower / won.gain_.lower <= 1
    lost = BlendRegressor(**RANGE).fit(*draw(50), baseline="alpha")
    assert "Certified gain not shown" in text_of(lost)


def test_groups_are_counted_as_groups(draw):
    groups = np.arange(400) // 4
    blend = BlendRegressor(**RANGE).fit(*draw(), groups=groups)
    assert "on 100 groups" in text_of(blend)
    assert "on all new groups" in text_of(blend)
    assert "ten times the groups" in page_of(blend).pictures[-1].caption
    uncertified = BlendRegressor().fit(*draw(), groups=groups, out_of_fold=True)
    assert "100 groups" in page_of(uncertified).verdict.context
    assert "100 rows" not in text_of(uncertified)


@pytest.mark.parametrize("method", ["signed", "indirect-mixture"])
def test_a_summary_of_a_predictor_is_not_called_weights(draw, method):
    recipe = page_of(BlendRegressor(method=method, **RANGE).fit(*draw(200))).verdict.recipe
    assert recipe.rows[0][:3] == ["model", "mean coefficient", "RMSE alone"]
    assert "not a weighted sum" in recipe.remarks[0]


def test_a_classical_rule_has_no_stages_but_a_fair_estimate(draw):
    blend = BlendRegressor(method="star", **RANGE).fit(*draw())
    page = page_of(blend)
    assert "no stages" in page.pictures[0].caption
    assert "never saw it" in page.verdict.tiles[0].scope
    assert any(blend.theorem_.statement in note for note in page.verdict.notes)


def test_a_holdout_measures_everything_on_the_held_rows(draw):
    verdict = page_of(BlendRegressor(method="linear", holdout=0.25).fit(*draw())).verdict
    assert "on 300 rows, and certified on 100 more" in verdict.context
    assert "on the same rows" in verdict.tiles[1].scope
    assert verdict.recipe.rows[-1][0] == "(intercept)"
    assert "There is no projection" in verdict.notes[-1]


def test_a_vote_shows_its_error_rate(draw):
    X, y = draw()
    votes, labels = (X > 0.5).astype(int), 1 * (y > 0.5)
    blend = BlendClassifier(loss="vote").fit(votes, labels)
    verdict = page_of(blend).verdict
    assert "most weight behind it" in verdict.recipe.remarks[0]
    assert float(verdict.tiles[0].value) == pytest.approx(np.mean(blend.cv_predictions_ != labels))


def test_a_classifier_shows_its_accuracy_and_which_class_is_meant(draw):
    X, y = draw()
    blend = BlendClassifier(loss="log", holdout=0.5).fit(X, np.where(y > 0.5, "yes", "no"))
    least = float(re.search(r"all new rows is at least ([\d.]+)%", text_of(blend))[1])
    assert least / 100 <= 1 - blend.error_certificate_.upper < blend.accuracy_
    assert "probability of 'yes' rather than 'no'" in text_of(blend)
    assert "Projection" in titles(page_of(blend))


def test_one_model_has_nothing_to_be_compared_with(draw):
    page = page_of(BlendRegressor().fit(*draw(names=["only"])))
    assert len(page.pictures) == len(page.verdict.tiles) == 2


@pytest.mark.parametrize("parameters", [{}, RANGE, RANGE | {"holdout": 0.5}])
def test_a_leaked_target_changes_the_headline(draw, parameters):
    X, y = draw()
    with pytest.warns(UserWarning, match="equals the target"):
        blend = BlendRegressor(**parameters).fit(X.assign(leak=y), y)
    assert page_of(blend).verdict.headline.startswith("Check the table")
    assert "Warning. 'leak' equals the target" in text_of(blend)


def test_given_weights_and_partial_fits(draw):
    given = certify(*draw(), [0.5, 0.5, 0], fresh=True, **RANGE).blend
    assert "Given weights, checked on 400 rows" in page_of(given).verdict.context
    online = BlendRegressor(method="mixture", **RANGE).partial_fit(*draw())
    assert "Certificate none" in text_of(online)


@pytest.mark.parametrize("pay", [False, True])
def test_a_chosen_method_is_certified_only_if_the_choice_was_paid_for(draw, pay):
    result = compare(*draw(), methods=["best", "convex"], folds=2, pay=pay, **RANGE)
    verdict = comparison_page(result).verdict
    assert repr(result.chosen) in verdict.headline
    assert any(tile.tone == "certified" for tile in verdict.tiles) == pay


def test_a_robust_regression_in_a_notebook():
    model = RobustLinearRegression().fit(np.arange(7)[:, None], [1, 3, 5, 7, 900, 11, 13])
    assert "Rows weighed down 1 of 7" in text_of(model)
    assert "x0 2 " in text_of(model)


def test_names_stay_text_in_a_notebook(draw, awkward_names):
    blend = BlendRegressor(method="uniform").fit(*draw(names=awkward_names))
    assert not re.search("<script|<img|\x07", blend._repr_html_())
    assert all(name in text_of(blend) for name in awkward_names if name.isprintable())


def test_the_summary_is_for_fitted_estimators_and_obeys_the_display_setting(draw):
    blend = BlendRegressor()
    assert "Is it better?" not in blend._repr_mimebundle_()["text/html"] + blend._repr_html_()
    assert "Is it better?" in blend.fit(*draw())._repr_mimebundle_()["text/html"]
    with config_context(display="text"):
        assert blend._repr_mimebundle_() == {"text/plain": repr(blend)}
        assert not hasattr(blend, "_repr_html_")


def test_the_summary_needs_no_plotting():
    code = (
        "import sys, pacblend;"
        "pacblend.BlendRegressor().fit([[1, 2], [5, 7], [8, 9]], [2, 6, 8])._repr_html_();"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
