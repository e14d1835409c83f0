"""Feeding files to an online blend, for track and for predict."""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from pacblend._cli.progress import progress
from pacblend._columns import Reason
from pacblend._data.header import Header
from pacblend._errors import InputError, RowError, warn
from pacblend._online import nixtla
from pacblend._online.columns import (
    BESIDE_OUTCOMES,
    UNTRACKED,
    first_columns,
    later_columns,
    predicts,
)
from pacblend._online.feeds import KeyedSheet, TableCells, TableFeed
from pacblend._online.hub import HubFeed
from pacblend._online.hub_files import hub_folder
from pacblend._online.layout import Layout
from pacblend._online.merging import in_step, merged
from pacblend._online.news import News
from pacblend._online.record import state_of
from pacblend._online.scoring import Scoring
from pacblend._online.state import OnlineState
from pacblend._tables import ReadOptions, Table, open_table, write_table
from pacblend._text import counted, listed

Feed = TableFeed | HubFeed
Output = dict[str, Any]  # columns by name
_ROW_BITS = 40  # a row's place has its feed's position in the bits above these


@dataclass(frozen=True)
class Choices:
    """What the flags say; None where they say nothing."""

    names: dict[str, Any]  # fields of `Layout`
    loss: str | None
    delay: int | None
    delta: float | None
    quantile: float | None
    outcomes: str | None
    metrics: list[str] | None

    def layout(self, state: OnlineState | None) -> Layout:
        if state is None:
            return Layout(**self.names)
        state.settings.check_unchanged(self.loss, self.delay, self.delta, self.quantile)
        known = state.layout
        layout = replace(replace(known, **self.names), classes=known.classes)
        if layout.baseline != known.baseline or (known.hub and layout.target != known.target):
            raise InputError(
                "The baseline, and a hub's target, are fixed before the first round. Start anew to "
                "change them."
            )
        return layout.after(known)

    def start(self, feed: Feed, loss: str | None, delay: int) -> OnlineState:
        if feed.levels and self.quantile is not None:
            raise InputError("The table gives the levels, so leave out --quantile.")
        levels, layout = feed.levels if self.quantile is None else (self.quantile,), feed.layout
        classes = len(layout.classes) if len(layout.classes) > 2 or layout.hub else 0
        scoring = Scoring(loss or ("pinball" if levels else "squared"), levels, classes)
        return OnlineState.start(layout, scoring, delay, 0.05 if self.delta is None else self.delta)


class Tracking:
    """One run of track. To a report it is the table, with a name and a digest."""

    def __init__(
        self,
        paths: Sequence[str],
        choices: Choices,
        reading: ReadOptions,
        state: OnlineState | None,
    ) -> None:
        self._choices, self._resumed, self._news = choices, state is not None, News()
        _check_kind(paths, state)
        if (folder := hub_folder(paths[0])) is not None:
            layout = choices.layout(state)
            if len(paths) > 1 or layout.weight:
                raise InputError("A hub is tracked alone, and its rows have no weights.")
            hub = HubFeed(folder, layout, state, reading, choices.loss, choices.outcomes)
            self._feeds: Sequence[Feed] = [hub]
            state = state or choices.start(
                hub, hub.loss, 1 if choices.delay is None else choices.delay
            )
        elif choices.outcomes is not None or "observed" in choices.names:
            raise InputError(
                f"--outcomes and --observed are for a hub, and {paths[0]} has no model-output. "
                "Give a table of outcomes beside the others."
            )
        else:
            self._feeds, state = self._opened([open_table([p], reading) for p in paths], state)
        self._first = self.result = state.judged_by(choices.metrics or state.metrics)

    def _opened(
        self, tables: list[Table], state: OnlineState | None
    ) -> tuple[list[TableFeed], OnlineState]:
        choices, feeds = self._choices, dict[Table, TableFeed]()
        layout = choices.layout(state)
        if state is None:
            lead = max(tables, key=lambda table: _claim_to_lead(table, layout))
            apart = [layout.target] if any(t.find(layout.target) for t in tables) else []
            quantiles = choices.quantile is not None or layout.level
            loss = choices.loss or ("pinball" if quantiles else None)
            columns = first_columns(lead, TableCells(lead), layout, loss, choices.delay, apart)
            feed = feeds[lead] = TableFeed(lead, columns, None)
            state = replace(choices.start(feed, columns.loss, columns.delay), clock=feed.clock)
            layout, tracked = state.layout, columns.models.names
        else:
            tracked = state.points.models
        for table in (table for table in tables if table not in feeds):
            columns = later_columns(table, TableCells(table), layout, state, tracked)
            feed = feeds[table] = TableFeed(table, columns, state.clock)
            state, tracked = replace(state, clock=feed.clock), [*tracked, *columns.models.names]
            tracked = list(dict.fromkeys(tracked))
            if self._resumed and not state.settings.timed:
                layout = _keyed(feed)
        kept = ["models", "ignored", *([] if state.settings.timed else ["time", "id"])]
        layout = replace(state.layout, **{role: getattr(layout, role) for role in kept})
        return [feeds[table] for table in tables], replace(state, layout=layout)

    def forecasts(self, wanted: bool) -> Iterator[Output]:
        """Go through the tables. Each run of rounds gives its rows of output, if wanted."""
        with progress(None) as advance:
            for parts in self._turns():
                with self._located():
                    sheet, firsts = merged([part.sheet for part in parts.values()], self._news)
                    self.result, issued = self.result.fed(sheet, self._news)
                if advance is not None:
                    advance(1, len(sheet))
                start = 0
                for at, part in parts.items() if wanted and sheet.models else ():
                    rows = (firsts >= start) & (firsts < start + len(part.sheet)) & ~issued.skipped
                    marked = np.isin(np.arange(len(part.sheet)), firsts[rows] - start)
                    yield self._feeds[at].beside_keys(part.take(marked), issued.take(rows))
                    start += len(part.sheet)
        self.result = self.result.finished(self._first, self._news)
        tracker = self.result.points
        if not self._resumed and tracker.lacks_baseline():
            raise InputError(
                f"No row has a forecast of the baseline {tracker.settings.baseline!r}. The models "
                f"are {listed(tracker.models)}."
            )

    def _turns(self) -> Iterator[dict[int, KeyedSheet]]:
        """Outcomes, then all the tables that have times as one, then forecasts with no cut-off.

        The dates say when an outcome may be used, so its coming early does no harm.
        """
        streams = list(map(self._stream, range(len(self._feeds))))
        tables = {at: feed for at, feed in enumerate(self._feeds) if isinstance(feed, TableFeed)}
        if not tables or not self.result.settings.timed:
            yield from ({at: part} for at, stream in enumerate(streams) for part in stream)
            return
        forecasts = {at: feed.timed for at, feed in tables.items() if feed.columns.models.names}
        yield from ({at: part} for at in tables if at not in forecasts for part in streams[at])
        yield from in_step({at: streams[at] for at, timed in forecasts.items() if timed})
        undated = (
            (at, part) for at, timed in forecasts.items() if not timed for part in streams[at]
        )
        for _, together in groupby(undated, lambda pair: np.asarray(pair[1].sheet.due).min()):
            yield dict(together)

    def _stream(self, at: int) -> Iterator[KeyedSheet]:
        with self._feeds[at].located():
            for sheet, keys in self._feeds[at]:
                yield KeyedSheet(replace(sheet, places=sheet.places + (at << _ROW_BITS)), keys)

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            at, row = divmod(error.row, 1 << _ROW_BITS)
            with self._feeds[at].located():
                raise RowError(error.cause, row, error.column) from None

    @property
    def name(self) -> str:
        return ", ".join(feed.name for feed in self._feeds)

    def digest(self) -> str:
        digests = [feed.digest() for feed in self._feeds]
        lines = "".join(f"{digest}\n" for digest in digests)
        return digests[0] if len(digests) == 1 else hashlib.sha256(lines.encode()).hexdigest()

    @property
    def left_out(self) -> dict[str, str]:
        return {name: str(why) for feed in self._feeds for name, why in feed.left_out.items()}

    def _leaving_out(self, pressing: bool) -> Iterator[str]:
        for why in dict.fromkeys(self.left_out.values()):
            if pressing == (why in (BESIDE_OUTCOMES, Reason.WEIGHTS, Reason.CODES)):
                names = [name for name, reason in self.left_out.items() if reason == why]
                hint = " --weight uses them." if why == Reason.WEIGHTS else ""
                yield f"Left out {listed(names, 12)}: {why}.{hint}"

    @property
    def remarks(self) -> list[str]:
        """How the tables were read."""
        remarks = dict.fromkeys(line for feed in self._feeds for line in feed.remarks)
        return [*remarks, *self._leaving_out(False)]

    @property
    def notices(self) -> list[str]:
        """What they brought to a resumed blend, and whatever else the user must know of them."""
        notices, then, now = [], self._first.points, self.result.points
        if self._resumed:
            rounds, outcomes = (
                max(now.rounds - then.rounds, 0),
                max(now.outcomes - then.outcomes, 0),
            )
            notices.append(f"New: {counted(rounds, 'round')} and {counted(outcomes, 'outcome')}.")
            if (series := len(now.series.series) - len(then.series.series)) > 0:
                notices.append(f"{series:,} series joined.")
            if joined := now.models[len(then.models) :]:
                notices.append(f"Joined: {listed(joined)}.")
            if absent := [name for name in then.present if name not in now.present]:
                notices.append(f"Absent from the last round: {listed(absent)}.")
        notices += (line for feed in self._feeds for line in feed.assumed)
        return [*notices, *self._news.sentences, *self._leaving_out(True)]


def _claim_to_lead(table: Table, layout: Layout) -> tuple[bool, bool]:
    """A new blend takes its layout from a table of forecasts, with cut-offs if any has them."""
    header = Header.of(table)
    known = nixtla.recognised(layout, header)
    dated = all(name and header.find(name) for name in (known.time, known.due))
    return dated, predicts(header, layout.target)


def _keyed(feed: TableFeed) -> Layout:
    if feed.layout.time is None and feed.layout.id is None:
        raise InputError(
            f"{feed.name} has no key, so a row that came twice would count twice. Add a column of "
            "times or of each row's id, and name it with --time or --id."
        )
    return feed.layout


def _check_kind(paths: Sequence[str], state: OnlineState | None) -> None:
    for path in paths if state is not None else ():
        if state is not None and state.layout.hub != (hub_folder(path) is not None):
            kind = "a hub's folder" if state.layout.hub else "tables"
            raise InputError(f"The state follows {kind}, and cannot go on with {path}.")


def write_forecasts(path: str | None, batches: Iterator[Output]) -> None:
    """With no path, only run through them."""
    if path is None:
        deque(batches, maxlen=0)
    else:
        write_table(path, _alike(batches))


def _alike(batches: Iterator[Output]) -> Iterator[Output]:
    """Every batch with the columns of the first, although tables may differ."""
    first = next(batches, None)
    if first is None:
        yield {"prediction": pa.nulls(0, pa.float64())}
        return
    schema = pa.table(first).schema
    yield first
    for batch in filter(len, map(pa.table, batches)):
        if extra := [name for name in batch.column_names if name not in schema.names]:
            warn(f"The output lacks {listed(extra)}, as the first table does.")
        yield {field.name: _cast(batch, field) for field in schema}


def _cast(batch: pa.Table, field: pa.Field) -> pa.Array:
    if field.name not in batch.column_names:
        return pa.nulls(len(batch), field.type)
    try:
        return batch[field.name].combine_chunks().cast(field.type)
    except pa.ArrowException:
        raise InputError(
            f"The tables store {field.name!r} differently. Track each alone."
        ) from None


def predict_online(
    blend: Any, paths: Sequence[str], keep: Sequence[str], out: str | None, reading: ReadOptions
) -> None:
    """pacblend predict, for a state that track saved."""
    state = state_of(blend)
    _check_kind(paths, state)

    def opened(path: str) -> Feed:
        if (folder := hub_folder(path)) is not None:
            return HubFeed(folder, state.layout, state, reading, outcomes=False)
        table, models = open_table([path], reading), state.points.models
        columns = later_columns(table, TableCells(table), state.layout, state, models, True)
        return TableFeed(table, columns, state.clock, False, keep)

    def batches() -> Iterator[Output]:
        for feed in map(opened, paths):
            if new := sorted(name for name, why in feed.left_out.items() if why == UNTRACKED):
                warn(f"Left out {listed(new)}: {UNTRACKED}.")
            with feed.located():
                for part in feed:
                    yield feed.beside_keys(part, state.predict(part.sheet))

    write_table(out, _alike(batches()))
