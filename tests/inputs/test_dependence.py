"""What a table shows of how its rows were drawn: ids that repeat, ranks, and dates."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from pacblend import (
    BlendClassifier,
    BlendRegressor,
    CertifiedStackingRegressor,
    InputError,
    PacblendWarning,
    certify,
    compare,
)
from pacblend._data import files, repeats

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
CUSTOMERS = np.arange(600) % 60


def rows(count=600, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(100, 10, count)
    return pd.DataFrame({name: y + rng.normal(0, 4, count) for name in "ab"}), y


@pytest.fixture
def fit(cli, tmp_path):
    """What fit --json prints of a frame, or the refusal."""

    def run(frame, *flags, name="t.csv"):
        path = tmp_path / name
        frame.to_parquet(path) if name.endswith("parquet") else frame.to_csv(path, index=False)
        status, out, err = cli("fit", path, "--target=y", "--method=progressive", "--json", *flags)
        return err if status else json.loads(out)

    return run


def blend():
    return BlendRegressor("progressive")


@pytest.fixture(scope="module")
def by_customer():
    return blend().fit(*rows(), groups=CUSTOMERS).certificate_


@pytest.mark.parametrize(
    "ids",
    [
        {"customer_id": CUSTOMERS},
        {"patient": [f"p{k}" for k in CUSTOMERS]},
        {"id": range(600), "visit_id": np.arange(600) % 120, "UserID": CUSTOMERS, "run_id": 7},
    ],
    ids=lambda ids: " ".join(ids),
)
def test_an_id_that_repeats_is_the_group_at_every_entry(fit, monkeypatch, by_customer, ids):
    X, y = rows()
    X = X.assign(**ids)
    with pytest.warns(PacblendWarning, match="repeat, so the rows count as 60 groups"):
        assert blend().fit(X, y).certificate_ == by_customer
    assert blend().fit(X.set_index(list(ids)), y).certificate_ == by_customer
    assert certify(X, y, [0.5, 0.5]).certificate.rows == 60
    assert compare(X, y, methods=["best"]).unit == "group"
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0)
    found = fit(X.assign(y=y))
    assert found["certificate"]["upper"] == pytest.approx(by_customer.upper)
    assert "60 groups" in " ".join(found["notes"])


def test_the_user_may_say_that_the_rows_are_independent(fit):
    X, y = rows()
    plain = blend().fit(X, y).certificate_
    X = X.assign(store_id=CUSTOMERS)
    assert blend().fit(X, y, groups=range(600)).certificate_.rows == 600
    assert fit(X.assign(y=y), "--ignore=store_id")["certificate"]["upper"] == pytest.approx(
        plain.upper
    )


def test_ids_that_cross_are_refused(fit):
    X, y = rows()
    X = X.assign(user_id=CUSTOMERS, item_id=np.arange(600) // 60)
    assert "--group" in fit(X.assign(y=y))
    assert fit(X.assign(y=y), "--group=user_id")["certificate"]["rows"] == 60
    with pytest.raises(InputError, match="'user_id', 'item_id' each repeat"):
        blend().fit(X, y)


def test_a_row_without_an_id_is_its_own_group(fit):
    X, y = rows()
    X = X.assign(user_id=np.where(np.arange(600) < 100, np.nan, CUSTOMERS))
    assert blend().fit(X, y).certificate_.rows == fit(X.assign(y=y))["certificate"]["rows"] == 160


def test_a_repeated_row_number_counts_only_if_the_target_repeats_too(fit):
    X, y = rows(200)
    again, other = (
        pd.concat([X.assign(y=y)] * 3),
        pd.concat([X.assign(y=rows(200, k)[1]) for k in (0, 1)]),
    )
    for frame, unit in (again, "group"), (other, "row"):
        assert blend().fit(frame[["a", "b"]], frame["y"]).certificate_.unit == unit
        assert fit(frame.reset_index(names="rowIndex"))["certificate"]["unit"] == unit
        assert fit(frame, name="t.parquet")["certificate"]["unit"] == unit
    assert "several times" in fit(again.assign(repeat=np.arange(600) // 200))


def test_dask_finds_a_repeat_in_another_partition():
    X, y = rows()
    ids = np.arange(600)
    fitted = blend().fit(dd.from_pandas(X.assign(id=ids), 3), y)
    assert fitted.certificate_.unit == "row"
    ids[-1] = 0
    for frame in X.assign(id=ids), X.assign(user_id=ids).set_index("user_id"):
        with pytest.raises(InputError, match="repeat, so they make groups"):
            blend().fit(dd.from_pandas(frame, 3, sort=False), y)


@pytest.mark.parametrize("kind", [int, str])
def test_repeats_across_many_runs_are_found_in_bounded_memory(monkeypatch, kind):
    monkeypatch.setattr(repeats, "_KEPT", 200)
    ids = np.random.default_rng(0).permutation(20_000)

    def found(values):
        runs = np.array_split(values.astype(kind), 100)
        return repeats.may_repeat(repeats.ids_of({"id": run}) for run in runs)

    assert found(ids) == []
    assert found(np.r_[ids, ids[:2000]]) == ["id"]


def test_a_stack_keeps_a_customer_on_one_side():
    X, y = rows()
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), Ridge())
    stack = CertifiedStackingRegressor([("ridge", model)], method="progressive")
    held = stack.fit(X.assign(customer_id=CUSTOMERS), y).held_out_[0]
    assert len(held) == 10 * len(set(CUSTOMERS[held])) == 10 * stack.certificate_.rows
    with pytest.raises(InputError, match="only 3 values"):
        stack.fit(X.assign(store_id=CUSTOMERS % 3), y)


@pytest.mark.parametrize("shock", [0, 5])
def test_errors_that_follow_a_date_get_no_certificate(fit, shock):
    X, y = rows()
    y = y + shock * np.random.default_rng(1).normal(size=60)[CUSTOMERS]
    frame = X.assign(y=y, sold=pd.Timestamp("2024-01-01") + pd.to_timedelta(CUSTOMERS, "D"))
    frame = frame.sort_values("y")
    fitted, found = blend().fit(frame.drop(columns="y"), frame["y"]), fit(frame)
    assert (fitted.certificate_ is None) == (found["certificate"] is None) == bool(shock)
    assert ("close in 'sold'" in " ".join(fitted.notes_)) == bool(shock)
    indexed = frame.set_index("sold")
    assert (blend().fit(indexed[["a", "b"]], indexed["y"]).certificate_ is None) == bool(shock)
    assert fit(frame, "--group=sold")["certificate"]["rows"] == 60


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("form", ["ranks", "rounded, with ties", "uniform"])
def test_ranks_within_the_table_get_no_certificate(fit, monkeypatch, form, streamed):
    rng = np.random.default_rng(0)
    chance = rng.random(600)
    score = {
        "ranks": rankdata(chance) / 600,
        "rounded, with ties": (rankdata(chance.round(2)) / 600).round(3),
        "uniform": chance,
    }[form]
    frame = pd.DataFrame(
        {"a": score, "b": expit(4 * chance - 2), "y": 1 * (rng.random(600) < chance)}
    )
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0 if streamed else 10**6)
    fitted = BlendClassifier("progressive").fit(frame[["a", "b"]], frame["y"])
    assert (
        (fit(frame)["certificate"] is None) == (fitted.certificate_ is None) == (form != "uniform")
    )
