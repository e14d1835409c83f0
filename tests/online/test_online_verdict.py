"""What is said of an online blend: its metrics, its intervals and its headline."""

import json

import numpy as np
import pandas as pd
import pytest
from online_support import backtest, nixtla

from pacblend import InputError, OnlineBlend, plots
from pacblend._online.comparison import over_series


@pytest.fixture
def track(cli, tmp_path):
    def run(table, *flags):
        table.to_csv(tmp_path / "t.csv", index=False)
        status, out, err = cli("track", tmp_path / "t.csv", "--target", "y", *flags)
        assert status == 0, err
        return json.loads(out) if "--json" in flags else " ".join(out.split())

    return run


def by_hand(table, column, first):
    """Each metric, on the rounds from this cut-off."""
    moves = table.drop_duplicates(["unique_id", "ds"]).sort_values("ds").groupby("unique_id").y
    mae, mse = (moves.agg(lambda y, p=p: (y.diff().abs() ** p).mean()) for p in (1, 2))
    rows = table[table.cutoff >= first]
    miss = (rows[column] - rows.y).abs()
    return {
        "MASE": (miss.groupby(rows.unique_id).mean() / mae).mean(),
        "RMSSE": np.sqrt((miss**2).groupby(rows.unique_id).mean() / mse).mean(),
        "sMAPE (%)": (200 * miss / (rows[column].abs() + rows.y.abs())).mean(),
        "WAPE (%)": 100 * miss.sum() / rows.y.abs().sum(),
        "MAE": miss.mean(),
        "RMSE": np.sqrt((miss**2).mean()),
    }


@pytest.mark.parametrize(("cutoffs", "first"), [(6, 1), (30, 0)], ids=["short", "long"])
def test_the_metrics_are_those_of_their_definitions(track, cutoffs, first):
    table = nixtla(cutoffs, dates=False)
    names = ["mase", "rmsse", "smape", "wape", "mae", "rmse"]
    found = track(table, "--json", "--metric", *names)
    table["blend"] = OnlineBlend().fit(table).predictions_
    blend, theta = by_hand(table, "blend", first), by_hand(table, "Theta", first)
    assert {k: v["blend"] for k, v in found["metrics"].items()} == pytest.approx(blend)
    assert {k: v["models"]["Theta"] for k, v in found["metrics"].items()} == pytest.approx(theta)
    assert found["improvement"]["share"] == pytest.approx(1 - blend["MASE"] / theta["MASE"])


def test_a_metric_that_does_not_suit_is_refused():
    with pytest.raises(InputError, match=r"no metric 'auc' .* 'mase'"):
        _ = OnlineBlend(metric="auc").fit(nixtla()).improvement_


def test_one_large_series_does_not_pick_the_rival(track):
    first = np.arange(40) == 0
    table = backtest([7, 14, 21], {"A": np.where(first, 3, 1), "B": np.where(first, 1, 1.5)}, 40)
    table.loc[table.unique_id == "s0", ["y", "A", "B"]] *= 1000
    text = track(table)
    assert text.startswith("The blend beats 'A' across these 40 series.")
    for words in ("of 40 series", "about these dates", "successive outcomes", "No certificate"):
        assert words in text
    assert len(text.split()) <= 150
    assert "certified" not in track(table, "--details")


def test_the_series_where_it_loses_most_are_named(track):
    table = backtest([7, 14, 21], {"A": 1, "B": 1.2})
    table.loc[(table.unique_id == "s4") & (table.cutoff == 21), "B"] += 8
    spread = track(table, "--json")["series"]
    assert (spread["series"], next(iter(spread["worst"]))) == (30, "s4")
    assert 20 < spread["won"] < 30
    bars = plots.plot_gain_by_series(OnlineBlend().fit(table)).patches
    assert sum(bar.get_height() for bar in bars if bar.get_x() >= 0) == spread["won"]


def test_one_cutoff_scores_the_models_and_says_nothing_of_the_blend(track):
    text = track(backtest([7], {"A": 1, "B": 3}))
    assert text.startswith("There are too few rounds to tell whether the blend beats 'A'.")
    assert "(the blend)" not in text
    assert "interval" not in text


def test_a_series_that_never_moves_is_still_scored():
    table = backtest([7, 14], {"A": 1, "B": 1})
    flat = table.unique_id == "s0"
    table.loc[flat, ["y", "A", "B"]] = table[flat][["y", "A", "B"]].sub(table.y[flat], axis=0)
    found = OnlineBlend().fit(table).improvement_
    assert (found.rows, found.unit, found.conclusion) == (30, "series", "better")


@pytest.mark.parametrize(("shock", "least"), [(0.0, 0.93), (0.15, 0.8)])
def test_the_series_interval_widens_where_the_rounds_disagree(shock, least):
    """The two sides are alike, but each round favours one of them in every series."""
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        losses = rng.gamma(4, size=(5, 200, 2)) * rng.lognormal(0, shock, (5, 1, 2))
        totals = np.column_stack([np.ones(5), losses.sum(axis=1)])
        history = np.cumsum(np.vstack([np.zeros(3), totals]), axis=0)
        _, low, high = over_series(losses.sum(axis=0), history, 5, 1)
        covered.append(low <= 0 <= high)
        widths.append(high - low)
    assert np.mean(covered) > least
    assert shock or np.median(widths) < 0.115  # the series alone give 0.088


def test_an_interval_that_spans_everything_is_put_as_too_few_rounds(track):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(8, 3)), columns=["y", "a", "b"])
    assert track(table, "--delay", 1).startswith("There are too few rounds")


def test_it_has_beaten_a_rival_only_if_the_total_agrees(track):
    rng = np.random.default_rng(0)
    y = 100 * rng.normal(size=4000)
    table = pd.DataFrame(y[:, None] + rng.normal(size=(4000, 4)), columns=list("abcd"))
    table, flags = table.assign(y=y, day=np.arange(4000) // 10), ("--time", "day", "--delay", 1)
    text = track(table, *flags)
    assert text.startswith("The blend has beaten every single model so far.")
    assert "plain mean's, perhaps by luck" in text
    for slip, ending in (25, "its total gain may be luck"), (80, "not in total"):
        spoilt = table.copy()
        spoilt.loc[3990:, list("bcd")] += 0.8 * slip
        assert f"in an average round, but {ending}." in track(spoilt, *flags, "--baseline", "a")


def test_a_band_holds_the_outcomes_on_its_edges(track):
    table = nixtla(8, dates=False).assign(y=0.0)
    for column in table.columns[4:]:
        table[column] = float("-hi-" in column)
    assert "Its 80% band held 100.0%" in track(table)


def test_a_rows_weight_counts_in_the_record_and_in_what_is_learnt(track, tmp_path):
    heavy = np.arange(30) < 15
    table = backtest([7, 14, 21], {"A": np.where(heavy, 1, 3), "B": np.where(heavy, 3, 1)})
    table["w"] = np.where(table.unique_id.str[1:].astype(int) < 15, 50.0, 1.0)
    table = table.drop(columns=["ds", "unique_id"])
    flags = ["--time", "cutoff", "--delay", 1, "--weight", "w", "--models", "A", "B", "--json"]
    found = track(table, *flags, "--predictions", tmp_path / "p.csv")
    squares = (pd.read_csv(tmp_path / "p.csv").prediction - table.y) ** 2
    assert found["estimate"] == pytest.approx(np.average(squares, weights=table.w))
    assert found["rows"] == len(table)
    assert found["weights"]["A"] > 0.7
