"""A stack's base models: split rows for them, fit them, ask them, and name the one that fails."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from pacblend._data.arrays import gather_groups
from pacblend._data.splitting import Splitter
from pacblend._errors import InputError, RowError, warn
from pacblend._estimators.training import trained
from pacblend._text import counted, listed
from pacblend._types import Array, Ints

Ask = Callable[[Any, Any], Array]  # from a fitted model and features to its predictions


class BaseModelError(InputError, TypeError):
    """A base model raised. It is both errors that scikit-learn's callers expect of bad input."""


class Split(NamedTuple):
    training: Ints | None  # None if the models are fitted already
    held: Ints


class Trained(NamedTuple):
    model: Any
    predictions: Array  # on the held rows
    seconds: float
    weighted: bool  # whether any row weights reached it


def named_models(estimators: Any, reserved: Sequence[str]) -> dict[str, Any]:
    """The (name, model) pairs, checked, without those set to "drop"."""
    pairs = name_pairs(estimators)
    if not pairs:
        raise InputError(
            "estimators must be a list of (name, estimator) pairs, such as "
            f"[('ridge', Ridge()), ('forest', RandomForestRegressor())], not {estimators!r}."
        )
    names = [name for name, _ in pairs]
    if bad := {n for n in names if names.count(n) > 1 or "__" in n or n in reserved}:
        raise InputError(
            f"Rename the model {listed(sorted(bad))}: names must differ from each other and from "
            "the stack's own parameters, and may not contain '__'."
        )
    if kinds := [name for name, model in pairs if isinstance(model, type)]:
        raise InputError(f"The model {listed(kinds)} is a class. Pass an instance of it.")
    if models := {name: model for name, model in pairs if not _dropped(model)}:
        return models
    raise InputError("Every model is set to 'drop'. Keep at least one.")


def check_trainable(models: Mapping[str, Any]) -> None:
    """Refuse what the models cannot be given."""
    tagged = {name: model for name, model in models.items() if isinstance(model, BaseEstimator)}
    if square := [name for name, model in tagged.items() if get_tags(model).input_tags.pairwise]:
        raise InputError(
            f"The model {listed(square)} takes a precomputed kernel or distances, whose columns "
            "are training rows too. Fit it on some rows yourself, and pass the others' kernel "
            "against those to a stack with cv='prefit'."
        )


def check_weighted(fitted: Sequence[Mapping[str, Trained]]) -> None:
    """Warn of models that row weights did not reach."""
    if deaf := {name: None for fold in fitted for name, one in fold.items() if not one.weighted}:
        warn(
            f"The model {listed(deaf)} takes no sample_weight, so it is trained without the "
            "weights. The blend and its certificate still use them."
        )


def name_pairs(estimators: Any) -> list[tuple[str, Any]]:
    """The pairs, or none if the argument is malformed: only ``fit`` may complain of that."""
    sequences = list | tuple
    if isinstance(estimators, sequences) and all(
        isinstance(pair, sequences) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in estimators
    ):
        return [(name, model) for name, model in estimators]
    return []


def _dropped(model: Any) -> bool:
    return isinstance(model, str) and model == "drop"


def split_rows(
    rows: int, groups: Array | None, cv: str | int, holdout: float, seed: int
) -> list[Split]:
    """Split whole groups at random, without a look at the data: so never stratified."""
    if cv == "prefit":
        return [Split(None, np.arange(rows))]
    order, sizes = (
        (np.arange(rows), np.ones(rows, int)) if groups is None else gather_groups(groups)
    )
    units, parts = len(sizes), 2 if isinstance(cv, str) else cv
    if units < parts:
        found = counted(units, "row" if groups is None else "group")
        raise InputError(f"{found} (n_samples={rows}) cannot be split into {parts} parts.")
    splitter, unit_of = Splitter.at_random(units, [seed, 2]), np.empty(rows, dtype=np.intp)
    unit_of[order] = np.repeat(np.arange(units), sizes)
    if isinstance(cv, str):
        masks = [splitter.first(min(max(round(holdout * units), 1), units - 1))[unit_of]]
    else:
        masks = [splitter.folds(cv, in_runs=False)[unit_of] == fold for fold in range(cv)]
    # Training rows go in random order, so that not even the table's order tells of held rows.
    shuffled = np.argsort(splitter.places[unit_of], kind="stable")
    return [Split(shuffled[~held[shuffled]], np.flatnonzero(held)) for held in masks]


def count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def take_rows(X: Any, rows: Ints) -> Any:
    """These rows, by position, in the same kind of container."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return X[rows] if frame is X else frame[rows].to_native()


@contextmanager
def blamed(name: str, doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BaseModelError(
            f"The model {name!r} failed to {doing}: {type(error).__name__}: {error}"
        ) from error


@contextmanager
def numbered_as(rows: Ints) -> Iterator[None]:
    """Give an error about a subset of the rows its place in the whole table."""
    try:
        yield
    except RowError as error:
        raise RowError(error.cause, int(rows[error.row]), error.column) from None


def predictions_of(name: str, model: Any, X: Any, ask: Ask) -> Array:
    """The model gets a copy of X, since it may work in place."""
    with blamed(name, "predict"):
        predictions = np.array(ask(model, deepcopy(X)))
        if len(predictions) != count_rows(X):
            raise ValueError(f"it gave {len(predictions):,} predictions for {count_rows(X):,} rows")
    return predictions


def fit_models(
    models: Sequence[dict[str, Any]],
    X: Any,
    y: Array,
    per_row: Mapping[str, Array],
    splits: Sequence[Split],
    ask: Ask,
    n_jobs: int | None,
    verbose: bool,
) -> list[dict[str, Trained]]:
    """Each split's models, as fitted on its training rows. ``per_row`` goes to those that ask."""
    tasks = [(fold, name) for fold in range(len(splits)) for name in models[fold]]
    places = [f" in fold {k + 1} of {len(splits)}" * (len(splits) > 1) for k in range(len(splits))]
    # Models that are fitted already stay in this process, as they need not pickle.
    prefer = "threads" if splits[0].training is None else None
    results = Parallel(n_jobs, return_as="generator", prefer=prefer)(
        delayed(_fit_model)(
            name, models[fold][name], X, y, per_row, splits[fold], ask, places[fold]
        )
        for fold, name in tasks
    )
    fitted: list[dict[str, Trained]] = [{} for _ in splits]
    for done, ((fold, name), result) in enumerate(zip(tasks, results, strict=True), 1):
        fitted[fold][name] = result
        if verbose:
            line = f"[{done}/{len(tasks)}] {name!r}{places[fold]}: {result.seconds:.1f} s"
            print(line, file=sys.stderr, flush=True)
    return fitted


def _fit_model(
    name: str,
    model: Any,
    X: Any,
    y: Array,
    per_row: Mapping[str, Array],
    split: Split,
    ask: Ask,
    place: str,
) -> Trained:
    start, rows, weighted = time.perf_counter(), split.training, True
    if rows is None:
        with blamed(name, "be copied, so that a later refit cannot change the stack"):
            model = deepcopy(model)
    else:
        features, X = take_rows(X, rows), take_rows(X, split.held)
        with blamed(name, f"fit{place}"):
            given = {role: values[rows] for role, values in per_row.items()}
            model, weighted = trained(model, features, y[rows], given)
    return Trained(
        model, predictions_of(name, model, X, ask), time.perf_counter() - start, weighted
    )
