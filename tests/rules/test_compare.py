import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from rich.progress import Progress

from pacblend import BlendRegressor, InputError, PacblendWarning, compare, load, rules
from pacblend._estimators import cross_validation
from pacblend._report.comparison import plot_comparison

QUICK = ["progressive", "best", "uniform", "convex"]


@pytest.fixture
def frame(make):
    problem = make(n=300, d=3)
    return pd.DataFrame(problem.predictions, columns=["a", "b", "c"]), problem.y


@pytest.fixture
def file(frame, tmp_path):
    frame[0].assign(id=range(300), y=frame[1]).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def by_method(result):
    return {score.method: score for score in result.scores}


def test_every_method_is_scored_in_order_of_loss(frame):
    result = compare(*frame, y_range=(-1, 1), folds=2)
    assert set(by_method(result)) == {"auto", "progressive", "signed", *rules.RULES}
    losses = [score.cv_loss for score in result.scores]
    assert losses == sorted(losses)
    assert (result.scores[0].behind, result.scores[0].behind_error) == (0, 0)
    assert (by_method(result)["best"].models, by_method(result)["lasso"].certificate) == (1, None)
    assert "has a price" in str(result)


def test_leaving_one_out_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    table, y = rng.normal(size=(12, 5)), rng.normal(size=12)
    errors = (table - y[:, None]) ** 2
    best = errors[np.arange(12), (errors.sum(axis=0) - errors).argmin(axis=1)]
    uniform = (table.mean(axis=1) - y) ** 2
    with pytest.warns(PacblendWarning, match="No model beats a constant") as caught:
        result = compare(table, y, methods=["best", "uniform"], folds=99)
    score = by_method(result)["best"]
    assert (len(caught), result.folds, result.scores[0].method) == (1, 12, "uniform")
    assert score.cv_loss == pytest.approx(best.mean())
    assert score.standard_error == pytest.approx(best.std(ddof=1) / 12**0.5)
    assert score.behind == pytest.approx((best - uniform).mean())
    assert score.behind_error == pytest.approx((best - uniform).std(ddof=1) / 12**0.5)


@pytest.mark.parametrize("method", ["progressive", "signed", "convex", "q", "greedy", "preselect"])
@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
def test_shared_work_changes_no_fold(method, frame, monkeypatch):
    """A wild row would cancel the others' digits, were a fold subtracted from the whole."""
    table, y = frame[0].to_numpy().copy(), frame[1]
    table[0, 2] = 1e9
    labels = np.arange(300) // 100
    monkeypatch.setattr(cross_validation, "fold_labels", lambda data, folds: labels)
    losses = np.empty(300)
    for held in (labels == fold for fold in range(3)):
        blend = BlendRegressor(method, random_state=0).fit(table[~held], y[~held])
        losses[held] = (blend.predict(table[held]) - y[held]) ** 2
    result = compare(table, y, methods=["pac-bayes-convex", method], folds=3, random_state=0)
    assert by_method(result)[method].cv_loss == pytest.approx(losses.mean(), rel=1e-9)


def test_each_method_is_fitted_once_on_all_the_rows_and_once_for_each_fold(frame):
    sizes = []

    class Counting(rules.Uniform):
        def fit(self, problem):
            sizes.append(problem.n)
            return super().fit(problem)

    result = compare(*frame, methods=[Counting(), "convex"], folds=3)
    assert (result.chosen, sizes) == ("convex", [200, 200, 200, 300])
    alone = BlendRegressor("convex").fit(*frame)
    assert (result.blend.estimate_, result.blend.improvement_) == (
        alone.estimate_,
        alone.improvement_,
    )


def test_under_the_poisson_deviance_the_methods_that_apply_run(frame):
    rates = np.exp(frame[0])
    result = compare(rates, np.random.default_rng(0).poisson(np.exp(frame[1])), loss="poisson")
    assert set(by_method(result)) == {"auto", "progressive", "best", "uniform", "greedy"}


def test_a_method_that_fails_only_on_a_fold_says_so():
    result = compare([[0, 1], [1, 3]], [0.1, 1.2], methods=["sparse", "uniform"], y_range=(0, 3))
    assert result.refused["sparse"].startswith("Without one of the folds: It splits the rows")


def test_the_command_shows_progress_on_a_terminal(cli, file, monkeypatch):
    shown = []
    monkeypatch.setattr(Progress, "update", lambda self, bar, **state: shown.append(state))
    _, _, errors = cli("compare", file, "--target", "y", "--methods", "best", "q", "--folds", 2)
    assert [(state["completed"], state["total"]) for state in shown] == [(k, 6) for k in range(6)]
    assert shown[1]["description"] == "Fold 1 of 2: q"
    assert "Fold" not in errors  # which is no terminal


def test_an_unpaid_choice_loses_its_certificate(frame):
    result = compare(*frame, methods=QUICK, y_range=(-1, 1))
    alone = BlendRegressor("progressive", y_range=(-1, 1)).fit(*frame)
    assert by_method(result)["progressive"].certificate == alone.certificate_
    assert all(b.certificate_ is None and b.theorem_ is None for b in result.blends.values())
    assert "pay=True" in result.blend.notes_[0]


def test_paying_divides_delta_among_all_methods_asked_for_even_those_refused(frame):
    options = {"loss": "absolute", "y_range": (-1, 1)}
    result = compare(*frame, methods=[*QUICK, "star"], pay=True, delta=0.1, **options)
    assert list(result.refused) == ["convex", "star"]
    assert "needs the squared loss" in result.refused["star"]
    for method, score in by_method(result).items():
        alone = BlendRegressor(method, delta=0.02, **options).fit(*frame)
        assert (score.certificate.upper, score.certificate.delta) == (alone.certificate_.upper, 0.1)
        assert result.blends[method].certificate_ == score.certificate


def test_the_chosen_method_is_certified_and_keeps_no_theorem(frame):
    table, y = frame[0] / 4, frame[1]  # only free weights can undo the shrinking
    result = compare(table, y, methods=["lasso", "star"], y_range=(-1, 1), pay=True)
    assert (result.scores[0].method, result.chosen, result.blend.theorem_) == (
        "lasso",
        "star",
        None,
    )
    result = compare(table, y, methods=["lasso", "star"], y_range=(-1, 1), pay=True, holdout=0.3)
    assert (result.chosen, result.blend.certificate_.basis) == ("lasso", "fresh")


def test_groups_stay_whole_so_that_copied_rows_change_nothing(frame):
    table, y = frame[0].to_numpy(), frame[1]
    options = {"methods": ["convex"], "time_ordered": True}  # so that both have the same folds
    plain = compare(table, y, **options).scores[0]
    groups = np.repeat(np.arange(300), 3)
    result = compare(table[groups], y[groups], groups=groups, **options)
    assert (result.rows, result.unit) == (300, "group")
    assert result.scores[0].cv_loss == pytest.approx(plain.cv_loss)
    assert result.scores[0].standard_error == pytest.approx(plain.standard_error)


@pytest.mark.parametrize("switch", ["out_of_fold", "time_ordered"])
def test_rows_that_cannot_certify_give_estimates_only(switch, frame):
    result = compare(*frame, methods=QUICK, pay=True, **{switch: True})
    assert [score.certificate for score in result.scores] == [None] * 4
    assert "There is no certificate" in str(result)


def test_a_time_series_is_cut_into_runs():
    y = np.linspace(0, 10, 40)
    table = y[:, None] + np.repeat([[0, 1], [1, 0]], 20, axis=0)
    assert compare(table, y, methods=["best"], folds=2, time_ordered=True).scores[
        0
    ].cv_loss == pytest.approx(1)


def test_classification_is_recognised_and_a_vote_is_scored_by_its_errors(frame):
    chances, labels = (frame[0].clip(-1, 1) + 1) / 2, np.where(frame[1] > 0, "yes", "no")
    assert compare(chances, labels, methods=["star"]).loss == "brier"
    votes = np.where(chances > 0.5, "yes", "no")
    result = compare(votes, labels, loss="vote")
    wrong = ((chances > 0.5).sum(axis=1) >= 2) != (labels == "yes")
    assert by_method(result)["uniform"].cv_loss == pytest.approx(wrong.mean())
    assert "mixture" in result.refused


def test_rules_with_parameters_are_told_apart(frame):
    result = compare(*frame, methods=["greedy", rules.Greedy(), rules.Greedy(steps=1)])
    assert set(by_method(result)) == {"greedy", "Greedy(steps=1)"}


def test_a_slow_method_runs_only_if_named(frame, monkeypatch):
    for kind in rules.RULES.values():
        monkeypatch.setattr(kind, "is_slow", lambda *_: True)
    assert "only if named" in compare(*frame).refused["star"]
    assert not compare(*frame, methods=["star"]).refused


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["stra"]}, "Did you mean 'star'"),
        ({"methods": "star"}, "must list"),
        ({"methods": ["star"], "loss": "absolute"}, "None of 'star' can run"),
        ({"folds": 1}, "at least 2"),
        ({"folds": np.arange(300) % 5}, "pass out_of_fold=True"),
        ({"sample_weight": np.ones(300)}, "takes no 'sample_weight'"),
        ({"delta": 2}, "delta must be"),
        ({"method": "star"}, "takes no 'method'"),
        ({"y_range": (0, 1)}, r"Row \d+"),
    ],
)
def test_mistakes_stop_the_whole_comparison(options, message, frame):
    with pytest.raises(InputError, match=message):
        compare(*frame, **options)


def test_the_plot_shows_each_estimate_and_certificate(frame):
    result = compare(*frame, methods=["best", "lasso"], y_range=(-1, 1))
    odd = replace(result.scores[0], method="$a_$")
    ax = plot_comparison(replace(result, scores=(odd, result.scores[1])), Figure().subplots())
    ax.figure.draw_without_rendering()
    estimates, *_, certificates = ax.lines
    np.testing.assert_allclose(list(estimates.get_xdata()), [s.cv_loss**0.5 for s in result.scores])
    assert list(certificates.get_xdata()) == [by_method(result)["best"].certificate.upper ** 0.5]


def test_the_command_agrees_with_the_function_and_saves_a_paid_blend(cli, file, frame, tmp_path):
    out, plot = tmp_path / "blend.json", tmp_path / "plot.svg"
    flags = ("--range", -1, 1, "--methods", *QUICK, "--out", out, "--plot", plot, "--json")
    status, printed, _ = cli("compare", file, "--target", "y", *flags)
    document, result = (
        json.loads(printed),
        compare(*frame, methods=QUICK, y_range=(-1, 1), pay=True),
    )
    assert (status, document["paid"], document["chosen"]) == (0, True, result.chosen)
    assert list(document["left_out"]) == ["id"]
    for found, score in zip(document["scores"], result.scores, strict=True):
        assert found["cv_loss"] == pytest.approx(score.cv_loss)
        assert found["certificate"]["upper"] == pytest.approx(score.certificate.upper)
    assert load(out).certificate_.delta == 0.05
    np.testing.assert_allclose(load(out).predict(frame[0]), result.blend.predict(frame[0]))
    assert plot.read_text().startswith("<?xml")


def test_the_command_prints_the_table_the_refusals_and_the_price(cli, file):
    status, printed, _ = cli("compare", file, "--target", "y", "--loss", "absolute")
    assert status == 0
    for text in ("mean absolute error", "progressive", "Not run: signed, mixture", "has a price"):
        assert text in printed


def test_row_weights_are_refused_by_name_and_a_fold_column_withholds_certificates(cli, frame, file):
    frame[0].assign(y=frame[1], w=1 + np.arange(300) % 5).to_csv(file, index=False)
    for command in (["compare"], ["fit", "--method", "convex"]):
        status, _, errors = cli(*command, file, "--target", "y", "--weight", "w")
        assert (status, "takes no --weight" in " ".join(errors.split())) == (2, True)
    flags = ("--target", "y", "--fold", "w", "--methods", *QUICK, "--json")
    document = json.loads(cli("compare", file, *flags)[1])
    assert [score["certificate"] for score in document["scores"]] == [None] * 4
    assert document["models"] == ["a", "b", "c"]


def test_the_command_names_a_bad_cell_once(cli, file):
    file.write_text(file.read_text() + "1,,1,300,0\n")
    status, printed, errors = cli("compare", file, "--target", "y")
    assert (status, printed) == (2, "")
    assert errors.count("line 302") == 1


def test_the_command_refuses_a_plot_format_before_reading(cli, tmp_path):
    status, _, errors = cli("compare", "absent.csv", "--target", "y", "--plot", tmp_path / "p.txt")
    assert status == 2
    assert ".png" in errors
