"""Applying a saved blend or regression to a table, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pacblend._errors import InputError, RowError
from pacblend._estimators.loading import load
from pacblend._predictors import predicted_classes
from pacblend._result.applying import (
    apply_to_cells,
    check_interval,
    intervals,
    predictions,
    probabilities,
)
from pacblend._result.result import HoldsResult, Result, result_of
from pacblend._tables import Table, TableBatch
from pacblend._tables.new_rows import identifying_columns, model_columns
from pacblend._tables.writing import Rows
from pacblend._text import listed, nearest
from pacblend._types import Array

Advance = Callable[[int, int], None] | None


@dataclass(frozen=True)
class Saved:
    """What reading new rows must know of a blend's `Result` or of a regression."""

    fitted: Any
    columns: Sequence[str]
    needed: Sequence[str]
    named: bool
    target: str = "y"
    classes: Sequence[Any] = ()
    votes: bool = False
    absent: bool = False


def saved_model(path: str) -> Saved:
    model = load(path)
    if isinstance(model, HoldsResult):
        result = result_of(model)
        schema, needed = result.schema, result.schema.columns_of(result.needed)
        classes = () if schema.classes is None else list(schema.classes)
        about = schema.named, schema.target, classes, schema.votes, result.absent
        return Saved(result, schema.columns, needed, *about)
    names = getattr(model, "feature_names_in_", None)
    columns = [f"x{j}" for j in range(model.n_features_in_)] if names is None else list(names)
    return Saved(model, columns, columns, names is not None)


class Predicting:
    """``columns`` are the table's own names for those that the model needs."""

    def __init__(self, model: Saved, table: Table, level: float | None = None) -> None:
        self._model, self._table, self.remarks = model, table, list(table.remarks)
        self._models, self._level = model.columns, level
        if level is not None:
            if not isinstance(model.fitted, Result):
                raise InputError("--interval is for a blend. A saved regression has none.")
            check_interval(model.fitted, level)
            self.remarks.append(
                f"The interval is approximate: about {nearest(100 * level, 8)}% of new targets "
                "should lie between 'lower' and 'upper'. It is no certificate."
            )
        if model.named or (set(model.needed) <= set(table.names) and not table.source.nameless):
            self.columns = model_columns(table, model.needed, model.columns)
        else:
            self.columns = self._by_position()

    def _by_position(self) -> list[str]:
        model, table = self._model, self._table
        self._models = table.names if table.source.nameless else table.choose([], text_ok=True).used
        if len(self._models) != len(model.columns):
            raise InputError(
                f"The blend was fitted on {len(model.columns):,} columns without names, and "
                f"{table.name} has {len(self._models):,}. Give just those, in order, or name them "
                "x0, x1 and so on."
            )
        self.remarks.append(
            "The blend was fitted on columns without names, so they are matched by position."
        )
        by_name = dict(zip(model.columns, self._models, strict=True))
        return [by_name[name] for name in model.needed]

    def keyed(self, keep: Sequence[str], advance: Advance) -> Iterator[Rows]:
        """The predictions, after the columns that identify a row and those to ``keep``."""
        table, asked = self._table, list(map(self._table.column, keep))
        keys = identifying_columns(table, [*self._models, *self.columns, self._model.target])
        carried = list(dict.fromkeys([*keys, *asked]))
        with table.located():
            for batch, cells in self._batches(carried, advance):
                found = self._outputs(cells, batch.start)
                if clash := [name for name in asked if name in found]:
                    raise InputError(
                        f"The output has its own {listed(clash)}. Rename it to keep it."
                    )
                yield {name: batch.kept[name] for name in carried if name not in found} | found

    def whole(self, as_probabilities: bool, advance: Advance) -> Array:
        """For all the rows: the values, the classes' numbers, or their probabilities."""
        output = _class_numbers if self._model.classes else predictions
        output = probabilities if as_probabilities else output
        with self._table.located():
            batches = self._batches([], advance)
            return np.concatenate([self._apply(output, cells, b.start) for b, cells in batches])

    def _batches(self, kept: list[str], advance: Advance) -> Iterator[tuple[TableBatch, Array]]:
        model, table, columns = self._model, self._table, self.columns
        numeric, labels = ([], columns) if model.votes else (columns, [])
        kept = kept or ([] if columns else table.names[:1])  # a constant needs the rows counted
        for batch in table.batches(numeric, labels, columns if model.absent else [], kept):
            cells = np.array([batch.columns[name] for name in columns]).reshape(-1, batch.rows).T
            yield batch, cells
            if advance is not None:
                advance(1, batch.rows)

    def _outputs(self, cells: Array, start: int) -> dict[str, Array]:
        found = {"prediction": self._apply(predictions, cells, start)}
        if self._level is not None:
            lower, upper = self._apply(partial(intervals, self._level), cells, start).T
            found |= {"lower": lower, "upper": upper}
        if self._model.classes:
            shares = zip(
                self._model.classes, self._apply(probabilities, cells, start).T, strict=True
            )
            found |= {f"probability:{label}": column for label, column in shares}
        return found

    def _apply(self, output: Callable[[Result, Array], Array], cells: Array, start: int) -> Array:
        fitted = self._model.fitted
        if isinstance(fitted, Result):
            return apply_to_cells(fitted, output, cells, start)
        try:
            return fitted.predict(cells)
        except RowError as error:
            raise RowError(error.cause, start + error.row, error.column) from None


def _class_numbers(result: Result, block: Array) -> Array:
    return predicted_classes(result.predictor, result.loss, block)
