"""Exported code is run, and compared with predict."""

import ast
import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from shipping_support import ALL_KINDS, ENGINES, fitted, in_duckdb, in_sqlite, new_rows
from sqlglot import exp

from pacblend import BlendRegressor, certify, load, rules  # noqa: F401 (rules brings a kind of predictor)
from pacblend._codec import encoded
from pacblend._export import sql
from pacblend._losses import LOSSES
from pacblend._predictors import Predictor
from pacblend._result.result import result_of

RELEASED = sorted((Path(__file__).parents[1] / "saved/format-1").glob("*.blend.json"))
pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
ADDED = ("prediction", "probability:")
ODD_NAMES = [
    'a"b',
    "it's",
    "x`y",
    "new\nline",
    "back\\slash",
    "'); DROP TABLE t;--",
    "模型 %s",
    "t",
]


@pytest.fixture
def export(cli, tmp_path):
    def run(model, to, table="scores", status=0, flags=()):
        model.save(tmp_path / "blend.json")
        found, code, errors = cli(
            "export", tmp_path / "blend.json", "--to", to, "--table", table, *flags
        )
        assert found == status, errors
        return errors if status else code

    return run


def given(names, weights=None, **options):
    """A blend of columns with these names, and its table."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(30, len(names))), columns=names)
    weights = rng.dirichlet(np.ones(len(names))) if weights is None else weights
    y = frame.mean(axis=1)
    return certify(frame, y, weights, fresh=True, **options).blend, frame


def assert_same(found, model, X):
    if not hasattr(model, "classes_"):
        np.testing.assert_allclose(found["prediction"], model.predict(X), rtol=1e-12, atol=1e-15)
        return
    assert found["prediction"].tolist() == model.predict(X).tolist()
    chances = found[[f"probability:{label}" for label in model.classes_]]
    np.testing.assert_allclose(chances, model.predict_proba(X), rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_the_code_computes_what_predict_does(kind, engine, export):
    to, run = engine
    model, (frame, _) = fitted(kind), new_rows(kind)
    assert getattr(model, "corrected_", False) or not kind.startswith("corrected")
    found = run(export(model, to), frame)
    assert [name for name in found if not name.startswith(ADDED)] == list(frame)
    assert_same(found, model, frame)


def test_every_loss_and_predictor_is_among_those_run():
    results = [result_of(fitted(kind)) for kind in ALL_KINDS if kind != "regression"]
    assert set(LOSSES) - {result.loss.name for result in results} == {"absolute"}  # as pinball
    saved = json.dumps([encoded(result.predictor) for result in results], default=len)
    ours = [kind for kind, cls in Predictor.kinds.items() if cls.__module__.startswith("pacblend")]
    assert [kind for kind in ours if f'"kind": "{kind}"' not in saved] == ["stage", "signed-stage"]
    labelled = [result.predictor.labelling for result in results if result.predictor.labelling]
    assert {(bool(rule.cuts), bool(rule.grades)) for rule in labelled} == {(1, 1), (1, 0), (0, 0)}


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_files_of_the_first_release(path, cli):
    model, saved = load(path), json.loads(path.read_text())
    names = saved["table"]["columns"] if "table" in saved else saved["feature_names"]
    names = names or [f"x{j}" for j in range(model.n_features_in_)]
    rng = np.random.default_rng(0)
    cells = rng.uniform(size=(20, len(names)))
    if getattr(model, "loss", "") == "vote":
        cells = rng.choice(model.classes_, cells.shape)
    elif len(names) > len(getattr(model, "model_names_", names)):
        cells = rng.dirichlet(np.ones(len(model.classes_)), (20, len(model.model_names_)))
    frame = pd.DataFrame(cells.reshape(20, -1), columns=names)
    code = cli("export", path, "--to", "sqlite", "--table", "scores")[1]
    assert_same(in_sqlite(code, frame), model, frame)


@pytest.mark.parametrize(
    ("kind", "bad"),
    [
        ("clipped", [np.nan, np.inf, -np.inf]),
        ("envelope", [np.nan, np.inf]),
        ("indirect", [np.nan]),
        ("absent", [np.inf]),
        ("poisson", [0.0, -1.0]),
        ("threshold", [np.nan, 1.5, -0.1]),
        ("three-classes", [np.nan, 0.999]),
        ("two-columns", [7.0]),
        ("vote", [None, "bird", ""]),
        ("abstain", ["bird"]),
        ("regression", [np.nan]),
    ],
)
def test_a_cell_that_predict_refuses_gives_no_number(kind, bad, engine, export):
    to, run = engine
    model, frame = fitted(kind), new_rows(kind)[0].dropna()[: len(bad) + 1].reset_index(drop=True)
    first = str(getattr(model, "used_models_", frame.columns)[0])
    frame.loc[frame.index[1:], next(n for n in frame.columns if n.startswith(first))] = bad
    for row in range(1, len(frame)):
        with pytest.raises(ValueError, match=r"\w"):
            model.predict(frame[row : row + 1])
    added = run(export(model, to), frame).drop(columns=frame.columns)
    assert added[:1].notna().all(axis=None)
    assert added[1:].isna().all(axis=None)


@pytest.mark.parametrize("kind", ["absent", "log-absent", "abstain"])
def test_a_row_with_every_model_absent_gives_no_number(kind, engine, export):
    to, run = engine
    frame = new_rows(kind)[0][:2].copy()
    frame.iloc[1] = None
    found = run(export(fitted(kind), to), frame)
    assert found["prediction"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    "kind",
    [
        "brier",
        "log-absent",
        "envelope",
        "poisson",
        "corrected",
        "corrected-odds",
        "corrected-classes",
        "corrected-counts",
    ],
)
def test_a_tiny_number_does_not_fail_a_query_in_postgres(kind, export, postgres):
    frame = new_rows(kind)[0].dropna()[:4].reset_index(drop=True)
    tiny = np.array([1e-320 if kind == "corrected-counts" else 5e-324, 1e-310, 1e-200, 1e-160])
    for k, name in enumerate(frame):
        frame[name] = 1.0 if ":" in name and k % 3 == 0 else tiny
    assert_same(postgres(export(fitted(kind), "postgres"), frame), fitted(kind), frame)


@pytest.mark.parametrize("to", ["sqlite", "duckdb"])
@pytest.mark.parametrize("kind", ["brier", "log-absent"])
@pytest.mark.parametrize("around", ["{}", "SELECT * FROM ({}) AS view"])
def test_an_old_prediction_in_the_table_does_not_hide_the_new(around, kind, to, export):
    model, (frame, _) = fitted(kind), new_rows(kind)
    old = frame.assign(**{"prediction": -1, f"probability:{model.classes_[0]}": -1})
    found = ENGINES[to](around.format(export(model, to)), old)
    assert_same(found, model, frame)
    assert (found == -1).all().sum() == 2


def test_the_added_columns_can_be_named(export, postgres):
    model, (frame, _) = fitted("brier"), new_rows("brier")
    found = postgres(export(model, "postgres", flags=["--name", "v2"]), frame.assign(prediction=7))
    assert list(found)[3:] == ["prediction", "v2", "v2:0", "v2:1"]
    np.testing.assert_allclose(found["v2:1"], model.predict_proba(frame)[:, 1])


def test_bigquery_gets_only_names_that_it_allows(export):
    frame, y = new_rows("brier")

    def added(labels, status=0):
        model = certify(frame, np.array(labels)[y], [0.5, 0.5, 0], fresh=True, loss="brier").blend
        code = export(model, "bigquery", status=status)
        return code if status else sqlglot.parse_one(code, "bigquery").named_selects[2:]

    assert added([0.0, 1.0]) == ["probability:0_0", "probability:1_0"]
    assert added(["<=50K", "n/a (né)"]) == ["probability:<=50K", "probability:n_a _né_"]
    assert "for the same column" in added(["a.b", "a/b"], status=2)


def test_several_targets_are_one_query(engine, export):
    (to, run), (frame, y) = engine, new_rows("plain")
    models = pd.concat([frame.add_suffix(":up"), -frame.add_suffix(":down")], axis=1)
    model = BlendRegressor("signed").fit(models, pd.DataFrame({"up": y, "down": -y}))
    found = run(export(model, to), models)
    found = pd.DataFrame([*found["prediction"]]) if to == "python" else found.filter(like=":pred")
    assert [name.split(":")[0] for name in found] == ["up", "down"]
    np.testing.assert_allclose(found, model.predict(models), rtol=1e-12)


def test_nan_is_missing_though_duckdb_sorts_it_above_all(export):
    cells = {f"m{j}": [np.nan if j else 0.25] for j in range(4)}
    assert in_duckdb(export(fitted("clipped"), "duckdb"), pa.table(cells))["prediction"][0] is None
    filled = in_duckdb(export(fitted("absent"), "duckdb"), pa.table(cells))["prediction"][0]
    assert filled == pytest.approx(0.25)


def test_sqlite_reads_numbers_kept_as_text_and_no_other_text(export):
    code = export(given(["a", "b"], [0.5, 0.5])[0], "sqlite")
    frame = pd.DataFrame({"a": ["0.5", "", "NA", "1,5"], "b": 1})
    assert in_sqlite(code, frame)["prediction"].fillna(-1).tolist() == [0.75, -1, -1, -1]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(code, frame[["b"]])


def test_names_stay_names(engine, export):
    to, run = engine
    model, frame = given(ODD_NAMES, y_range=(0, 1))
    name = 'my "table"; --'
    assert_same(run(export(model, to, name), frame, name), model, frame)


@pytest.mark.parametrize("to", ["sqlite", "python"])
def test_a_blend_of_more_models_than_a_tree_may_be_deep(to, export):
    model, frame = given([f"m{j}" for j in range(1100)])
    assert_same(ENGINES[to](export(model, to), frame[:2]), model, frame[:2])


@pytest.mark.parametrize("to", ["postgres", "bigquery", "snowflake", "spark"])
def test_other_dialects_parse_and_keep_the_names(to, export):
    query = sqlglot.parse_one(export(given(ODD_NAMES)[0], to, 'lab."v1.2"'), to)
    assert {column.name for column in query.find_all(exp.Column)} == {"*", *ODD_NAMES}
    assert query.named_selects == ["*", "prediction"]
    assert query.find(exp.Table).parts[0].name == "lab"


@pytest.mark.parametrize(("to", "kind"), [("spark", "indirect"), ("bigquery", "log-absent")])
def test_other_dialects_mean_the_same_once_translated(to, kind, export):
    frame = new_rows(kind)[0][:10]
    (code,) = sqlglot.transpile(export(fitted(kind), to), to, "duckdb")
    assert_same(in_duckdb(code, frame), fitted(kind), frame)


def test_python_is_one_function_that_imports_only_math(export):
    (function,) = ast.parse(export(fitted("indirect"), "python")).body
    imports = [n for n in ast.walk(function) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert [ast.unparse(node) for node in imports] == ["import math"]


def test_names_that_an_engine_confuses_are_refused(export):
    model = given(["Tree", "tree"])[0]
    assert "'Tree' and 'tree' for the same column" in export(model, "duckdb", status=2)
    assert '"Tree"' in export(model, "postgresql")
    assert "same column" in export(given(["x" * 63 + "a", "x" * 63 + "b"])[0], "postgres", status=2)


def test_mistakes_are_named(export, cli, tmp_path, monkeypatch):
    assert "'sqlite'" in export(fitted("plain"), "excel", status=2)
    assert "schema.table" in export(fitted("plain"), "sqlite", "a..b", status=2)
    path = tmp_path / "blend.json"
    assert "--table" in cli("export", path, "--to", "duckdb")[2]
    assert "also an input" in cli("export", path, "--to", "python", "--out", path)[2]
    monkeypatch.setattr(sql, "MOST_TERMS", 100)
    assert "--to python" in export(fitted("signed"), "sqlite", status=2)


def test_out_holds_what_would_be_printed(export, cli, tmp_path):
    code, out = export(fitted("vote"), "duckdb"), tmp_path / "query.sql"
    cli("export", tmp_path / "blend.json", "--to", "duckdb", "--table", "scores", "--out", out)
    assert out.read_text("utf-8") == code
