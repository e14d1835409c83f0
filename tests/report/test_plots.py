import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from pacblend import BlendRegressor, InputError, load, plots
from pacblend._views.drawing import short_names

BLEND_PLOTS = [plots.plot_weights, plots.plot_errors, plots.plot_correlation, plots.plot_projection]


def axis():
    return Figure().subplots()


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def legend(ax):
    return [text.get_text().replace("\n", " ") for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def blend(draw):
    return BlendRegressor(coverage=0.9).fit(*draw())


def test_weights_with_their_spread(blend):
    ax = plots.plot_weights(blend, axis())
    weights = dict(zip(blend.model_names_, blend.weights_, strict=True))
    widths = [bar.get_width() for bar in ax.patches]
    assert widths == [weights[name] for name in names(ax)] == sorted(widths, reverse=True)
    for width, ((low, _), (high, _)) in zip(widths, ax.collections[0].get_segments(), strict=True):
        assert low < width < high


def test_errors_against_the_estimate_and_certificate(blend, draw):
    assert len(plots.plot_errors(blend, axis()).lines) == 2, "a trimmed bound stands apart"
    X, y = draw()
    blend = BlendRegressor().fit(X, y)
    ax = plots.plot_errors(blend, axis())
    dots, estimate, bound = (line.get_xdata() for line in ax.lines)
    assert dots == pytest.approx([np.sqrt(np.mean((X[name] - y) ** 2)) for name in names(ax)])
    assert estimate[0] ** 2 == pytest.approx(blend.estimate_)
    assert bound[0] ** 2 == pytest.approx(blend.certificate_.upper)
    assert "approximate on all" in legend(ax)[2]


def test_a_wild_model_gets_a_log_scale(draw):
    X, y = draw()
    ax = plots.plot_errors(BlendRegressor().fit(X.assign(wild=1e6 + y), y), axis())
    assert ax.get_xscale() == "log"
    assert "log scale" in ax.get_xlabel()


def test_correlation_is_that_of_the_errors_with_twins_adjacent(draw):
    X, y = draw()
    X["twin"] = X["alpha"] + np.random.default_rng(1).normal(0, 0.005, len(y))
    ax = plots.plot_correlation(BlendRegressor().fit(X, y), axis())
    order = [label.split("\u200e")[0] for label in names(ax)]
    errors = X[order].to_numpy() - y[:, None]
    errors /= np.linalg.norm(errors, axis=0)
    assert np.asarray(ax.collections[0].get_array()) == pytest.approx(errors.T @ errors, abs=1e-3)
    assert abs(order.index("alpha") - order.index("twin")) == 1


def test_projections_are_marked_and_start_at_the_certificate(draw):
    blend = BlendRegressor(y_range=(0, 1)).fit(*draw(1000))
    ax = plots.plot_projection(blend, axis())
    point, *curves = ax.lines
    assert point.get_xydata()[0] == pytest.approx([1000, blend.certificate_.upper**0.5])
    assert curves[0].get_xydata()[0] == pytest.approx(point.get_xydata()[0])
    assert legend(ax)[1:] == ["projection at 100% coverage"]
    ax = plots.plot_projection(BlendRegressor(coverage=0.99).fit(*draw(1000)), axis())
    assert legend(ax)[2:] == [f"projection at {share}% coverage" for share in (95, 90)]
    assert "trimmed" in ax.get_ylabel()


@pytest.mark.parametrize("plot", BLEND_PLOTS)
def test_a_loaded_blend_draws_the_same_on_a_new_axis(blend, plot, tmp_path):
    blend.save(tmp_path / "blend.json")
    given = axis()
    assert plot(blend, given) is given
    new = plot(load(tmp_path / "blend.json"))
    plt.close(new.figure)
    assert (names(new), new.get_xlim()) == (names(given), given.get_xlim())


@pytest.mark.parametrize("plot", BLEND_PLOTS)
def test_only_a_fitted_blend_is_drawn(plot):
    with pytest.raises(NotFittedError):
        plot(BlendRegressor())
    with pytest.raises(InputError, match="not a list"):
        plot([0.5, 0.5])


def test_what_cannot_be_drawn_says_why(draw):
    with pytest.raises(InputError, match="no certificate"):
        plots.plot_projection(BlendRegressor().fit(*draw(), out_of_fold=True))
    with pytest.raises(InputError, match="only at full coverage"):
        plots.plot_projection(BlendRegressor(holdout=0.5).fit(*draw()))
    online = BlendRegressor(method="mixture", y_range=(0, 1)).partial_fit(*draw())
    assert len(plots.plot_weights(online, axis()).patches) == 3
    with pytest.raises(InputError, match="partial_fit"):
        plots.plot_errors(online)


def test_long_names_keep_what_tells_them_apart():
    grid = [f"gradient_boosting_depth{depth}_seed_1" for depth in (3, 5)]
    assert short_names([*grid, "ridge"], [2, 1], 15) == ["ridge", "depth5"]
    twins = ["a" * 20 + middle + "z" * 20 for middle in "12"]
    assert short_names(twins, [1], 15) == ["aaaaa…zzzzz #2"]
