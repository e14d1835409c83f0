"""Applying a saved blend or regression to a table, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from pacblend._data.files import ContextColumns
from pacblend._data.schema import Schema, one_column_each
from pacblend._errors import InputError, RowError, warn
from pacblend._predictors import predicted_classes
from pacblend._result.applying import (
    apply_to_cells,
    check_interval,
    intervals,
    predictions,
    probabilities,
)
from pacblend._result.result import Result
from pacblend._result.strays import out_of_line
from pacblend._tables import ReadOptions, Table, TableBatch, open_table
from pacblend._tables.new_rows import identifying_columns
from pacblend._tables.submission import Answer, Submission
from pacblend._tables.writing import write_table
from pacblend._text import listed, nearest
from pacblend._types import Array, Floats

Advance = Callable[[int, int], None] | None


def schema_of(fitted: Any) -> Schema:
    """That of a blend's `Result`, or of a regression."""
    if isinstance(fitted, Result):
        return fitted.schema
    return one_column_each(getattr(fitted, "feature_names_in_", None), fitted.n_features_in_)


def open_new_rows(
    fitted: Sequence[Any], paths: Sequence[str], reading: ReadOptions, id: str | None
) -> Table:
    targets = [schema_of(one).target for one in fitted]
    return open_like(schema_of(fitted[0]), targets, paths, reading, id)


def open_like(
    schema: Schema,
    targets: Sequence[str],
    paths: Sequence[str],
    reading: ReadOptions,
    id: str | None,
) -> Table:
    """An array's columns are the fit's classes or its several targets, in its order."""
    classes = schema.classes
    if len(targets) > 1:
        return open_table(paths, reading, id, targets=targets)
    return open_table(paths, reading, id, classes=() if classes is None else classes)


class BoundModel:
    """One target's blend, or a regression, with its columns found in a table."""

    def __init__(self, fitted: Any, table: Table, checked: bool) -> None:
        self.fitted, self.schema = fitted, schema_of(fitted)
        self._result = fitted if isinstance(fitted, Result) else None
        self._table, self._checked, self._warned = table, checked, False
        self.binding = self.schema.bind(table, self._result.needed if self._result else None)
        self.columns = list(self.binding.columns.values())
        reads_context = self._result is not None and self._result.predictor.reads_context
        self.context = ContextColumns.of(self.schema, table) if reads_context else ContextColumns()
        self.classes = [] if self.schema.classes is None else list(self.schema.classes)
        self.may_be_absent = self.columns if self._result and self._result.absent else []

    @property
    def answer(self) -> Answer:
        """What a submission is to hold: whatever the blend's first metric scores."""
        metric = self._result and self._result.metric
        return Answer(self.schema.target, self.classes, metric.reads if metric else None)

    def apply(self, batch: TableBatch, outputs: Sequence[Callable[..., Array]]) -> list[Array]:
        cells = np.array([batch.columns[name] for name in self.columns]).reshape(-1, batch.rows).T
        if (result := self._result) is None:
            try:
                return [self.fitted.predict(cells)]
            except RowError as error:
                raise RowError(error.cause, batch.start + error.row, error.column) from None
        context = self.context.encoded(batch)
        found = [apply_to_cells(result, output, cells, batch.start, context) for output in outputs]
        if not self._warned and (message := out_of_line(result, cells)):
            if self._checked:
                remedy = "To predict regardless, pass --no-check."
                raise InputError(f"{self._table.name}: {message} {remedy}")
            self._warned = True
            warn(message)
        return found

    def all_rows(self) -> tuple[Array, Floats | None]:
        """Its columns and its context, in memory."""
        columns = (
            self._table.read([], self.columns, self.may_be_absent)
            if self.schema.votes
            else self._table.read(self.columns, (), self.may_be_absent)
        )
        cells, numeric = np.column_stack([columns[n] for n in self.columns]), self.context.numeric
        if not self.context.names:
            return cells, None
        batches = self._table.batches(numeric, (), numeric, self.context.kept)
        return cells, np.concatenate(list(map(self.context.encoded, batches)))

    def named_outputs(self, batch: TableBatch, level: float | None) -> dict[str, Array]:
        if self.classes:
            labels, shares = self.apply(batch, [predictions, probabilities])
            by_class = zip(self.classes, shares.T, strict=True)
            return {"prediction": labels} | {f"probability:{c}": column for c, column in by_class}
        if level is None:
            return {"prediction": self.apply(batch, [predictions])[0]}
        values, ends = self.apply(batch, [predictions, partial(intervals, level)])
        return {"prediction": values, "lower": ends[:, 0], "upper": ends[:, 1]}


class NewRows:
    """A table, and what predicts each of its targets. ``checked`` refuses inputs out of line."""

    def __init__(self, fitted: Sequence[Any], table: Table, checked: bool = True) -> None:
        self._table, self._models = table, [BoundModel(one, table, checked) for one in fitted]
        said = (remark for model in self._models for remark in model.binding.remarks)
        self.remarks = list(dict.fromkeys([*table.remarks, *said]))

    def allow_interval(self, level: float) -> None:
        for model in self._models:
            if not isinstance(model.fitted, Result):
                raise InputError("--interval is for a blend. A saved regression has none.")
            check_interval(model.fitted, level)
        self.remarks.append(
            f"The interval is approximate: about {nearest(100 * level, 8)}% of new targets "
            "should lie between 'lower' and 'upper'. It is no certificate."
        )

    def keyed(
        self, keep: Sequence[str], level: float | None, advance: Advance
    ) -> Iterator[dict[str, Any]]:
        """The predictions, after the columns that identify a row and those to ``keep``."""
        table, asked = self._table, list(map(self._table.column, keep))
        others = [
            name
            for m in self._models
            for name in (*m.schema.columns, *m.binding.models, *m.columns, m.schema.target)
        ]
        carried = list(dict.fromkeys([*identifying_columns(table, others), *asked]))
        for batch in self._batches(carried, advance):
            found: dict[str, Array] = {}
            with table.located():
                for model in self._models:
                    prefix = f"{model.schema.target}:" * (len(self._models) > 1)
                    outputs = model.named_outputs(batch, level)
                    found |= {prefix + name: column for name, column in outputs.items()}
            if clash := [name for name in asked if name in found]:
                raise InputError(f"The output has its own {listed(clash)}. Rename it to keep it.")
            yield {name: batch.kept[name] for name in carried if name not in found} | found

    def submit(
        self, path: str, reading: ReadOptions, out: str | None, advance: Advance
    ) -> list[str]:
        """Write the predictions in the shape of the sample at ``path``, and say how."""
        sample = Submission(path, reading, [model.answer for model in self._models])
        sample.match(self._table, [name for model in self._models for name in model.columns])
        outputs = [
            probabilities if as_shares else _class_numbers if model.classes else predictions
            for model, as_shares in zip(self._models, sample.needs_probabilities, strict=True)
        ]
        pairs = list(zip(self._models, outputs, strict=True))
        with self._table.located():
            found = [[m.apply(b, [f])[0] for m, f in pairs] for b in self._batches([], advance)]
        filled = sample.filled([np.concatenate(parts) for parts in zip(*found, strict=True)])
        write_table(out, [filled], verbatim=True)
        return sample.remarks

    def _batches(self, kept: list[str], advance: Advance) -> Iterator[TableBatch]:
        numeric, labels, missing_ok = list[str](), list[str](), list[str]()
        for model in self._models:
            (labels if model.schema.votes else numeric).extend(model.columns)
            numeric += model.context.numeric
            missing_ok += [*model.may_be_absent, *model.context.numeric]
            kept = [*kept, *model.context.kept]
        if not (numeric or labels or kept):  # a constant still needs the rows counted
            kept = self._table.names[:1]
        for batch in self._table.batches(numeric, labels, missing_ok, kept):
            yield batch
            if advance is not None:
                advance(1, batch.rows)


def _class_numbers(result: Result, block: Array, context: Floats | None = None) -> Array:
    return predicted_classes(result.predictor, result.loss, block, context)
