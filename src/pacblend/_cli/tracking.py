"""Feeding files to an online blend, for track and for predict."""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from pacblend._cli.progress import progress
from pacblend._errors import InputError, warn
from pacblend._online.feeds import UNTRACKED, TableFeed
from pacblend._online.hub import HubFeed, hub_folder
from pacblend._online.layout import Layout
from pacblend._online.record import state_of
from pacblend._online.scoring import Scoring
from pacblend._online.state import OnlineState
from pacblend._tables import ReadOptions, open_table, write_table
from pacblend._text import counted, listed

Feed = TableFeed | HubFeed
Columns = dict[str, Any]


@dataclass(frozen=True)
class Choices:
    """What the flags say; None where they say nothing."""

    names: dict[str, Any]  # fields of `Layout`
    loss: str | None
    delay: int | None
    delta: float | None
    quantile: float | None
    outcomes: str | None

    def layout(self, state: OnlineState | None) -> Layout:
        if state is None:
            return Layout(**self.names)
        state.settings.check_unchanged(self.loss, self.delay, self.delta, self.quantile)
        known = state.layout
        layout = replace(known, **self.names)
        if layout.baseline != known.baseline or (known.hub and layout.target != known.target):
            raise InputError(
                "The baseline, and a hub's target, are fixed before the first round. Start anew to "
                "change them."
            )
        if known.series and len(layout.series) != len(known.series):
            raise InputError(f"So far, {listed(known.series)} told the series apart.")
        return replace(layout, time=known.time) if layout.time == known.due else layout

    def start(self, feed: Feed) -> OnlineState:
        if feed.levels and self.quantile is not None:
            raise InputError("The table gives the levels, so leave out --quantile.")
        levels = feed.levels if self.quantile is None else (self.quantile,)
        usual = feed.loss if isinstance(feed, HubFeed) else "pinball" if levels else "squared"
        if isinstance(feed, HubFeed) and self.loss not in (None, usual):
            raise InputError(f"These forecasts of the hub are scored by the {usual} loss.")
        delay = 1 if self.delay is None else self.delay
        delta = 0.05 if self.delta is None else self.delta
        return OnlineState.start(feed.layout, Scoring(self.loss or usual, levels), delay, delta)


class Tracking:
    """One run of track. To a report it is the table, with a name and a digest."""

    def __init__(self, choices: Choices, reading: ReadOptions, state: OnlineState | None) -> None:
        self._choices, self._reading, self._first, self._state = choices, reading, state, state
        self._feeds: list[Feed] = []

    @property
    def result(self) -> OnlineState:
        assert self._state is not None
        return self._state

    def forecasts(self, paths: Sequence[str], wanted: bool) -> Iterator[Columns]:
        """Go through the tables. Each run of rounds gives its rows of output, if wanted."""
        choices = self._choices
        with progress(None) as advance:
            for path in paths:
                layout = choices.layout(self._state)
                feed = _open(path, layout, self._state, self._reading, choices.outcomes)
                self._feeds.append(feed)
                before = self._state = self._state or choices.start(feed)
                with feed.located():
                    for run in feed:
                        self._state, issued = self._state.fed(run.sheet)
                        if advance is not None:
                            advance(1, len(run.sheet))
                        if wanted and run.sheet.models:
                            yield feed.beside_keys(run, issued)
                if not self._state.points.rounds:
                    raise InputError(f"{feed.name} has no forecasts.")
                self._state.check_later_than(before)
                kept = {name: getattr(layout, name) for name in ("models", "ignore", "observed")}
                self._state = replace(self._state, layout=replace(before.layout, **kept))
        tracker = self.result.points
        if self._first is None and tracker.lacks_baseline():
            raise InputError(
                f"No row has a forecast of the baseline {tracker.settings.baseline!r}. The models "
                f"are {listed(tracker.models)}."
            )

    @property
    def name(self) -> str:
        return ", ".join(feed.name for feed in self._feeds)

    def digest(self) -> str:
        digests = [feed.digest() for feed in self._feeds]
        lines = "".join(f"{digest}\n" for digest in digests)
        return digests[0] if len(digests) == 1 else hashlib.sha256(lines.encode()).hexdigest()

    @property
    def left_out(self) -> dict[str, str]:
        return {name: why for feed in self._feeds for name, why in feed.left_out.items()}

    @property
    def remarks(self) -> list[str]:
        """How the tables were read, and what they brought to a resumed blend."""
        remarks = list(dict.fromkeys(line for feed in self._feeds for line in feed.remarks))
        for why in dict.fromkeys(self.left_out.values()):
            names = [name for name, own in self.left_out.items() if own == why]
            remarks.append(f"Left out {listed(names, 12)}: {why}.")
        if self._first is not None:
            then, now = self._first.points, self.result.points
            rounds, outcomes = now.rounds - then.rounds, now.outcomes - then.outcomes
            remarks.append(f"New: {counted(rounds, 'round')} and {counted(outcomes, 'outcome')}.")
            if series := len(now.roster.series) - len(then.roster.series):
                remarks.append(f"{series:,} series joined.")
            if joined := now.models[len(then.models) :]:
                remarks.append(f"Joined: {listed(joined)}.")
            if absent := [name for name in then.present if name not in now.present]:
                remarks.append(f"Absent from the last round: {listed(absent)}.")
        return remarks


def _open(
    path: str,
    layout: Layout,
    state: OnlineState | None,
    reading: ReadOptions,
    truth: str | None = None,
    outcomes: bool = True,
    keep: Sequence[str] = (),
) -> Feed:
    folder = hub_folder(path)
    if state is not None and state.layout.hub != (folder is not None):
        kind = "a hub's folder" if state.layout.hub else "tables"
        raise InputError(f"The state follows {kind}, and cannot go on with {path}.")
    if state is not None and state.settings.scoring.classes:
        raise InputError("The state blends several classes, which only OnlineBlend can feed.")
    if folder is not None:
        return HubFeed(folder, layout, state, reading, truth, outcomes)
    if truth is not None or layout.observed:
        raise InputError(
            f"--outcomes and --observed are for a hub, and {path} has no model-output."
        )
    return TableFeed(open_table([path], reading), layout, state, outcomes, keep)


def write_forecasts(path: str | None, batches: Iterator[Columns]) -> None:
    """With no path, only run through them."""
    if path is None:
        deque(batches, maxlen=0)
    else:
        write_table(path, _alike(batches))


def _alike(batches: Iterator[Columns]) -> Iterator[Columns]:
    """Every batch with the columns of the first, although tables may differ."""
    first = next(batches, None)
    if first is None:
        yield {"prediction": pa.nulls(0, pa.float64())}
        return
    schema = pa.table(first).schema
    yield first
    for batch in map(pa.table, batches):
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

    def batches() -> Iterator[Columns]:
        for path in paths:
            feed = _open(path, state.layout, state, reading, outcomes=False, keep=keep)
            if new := sorted(name for name, why in feed.left_out.items() if why == UNTRACKED):
                warn(f"Left out {listed(new)}: {UNTRACKED}.")
            with feed.located():
                for run in feed:
                    yield feed.beside_keys(run, state.predict(run.sheet))

    write_table(out, _alike(batches()))
