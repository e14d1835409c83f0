"""What fit, certify and compare share: from flags to an input and settings, and showing a blend."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pacblend._cli.flags import TableOptions
from pacblend._cli.output import say, say_json, say_note
from pacblend._cli.verdict import say_verdict
from pacblend._data.files import InFiles
from pacblend._data.guessing import default_loss
from pacblend._data.header import Header
from pacblend._data.roles import spelled_roles
from pacblend._errors import InputError
from pacblend._estimators import several
from pacblend._estimators.choosing import blend_class
from pacblend._fitting.settings import Settings
from pacblend._losses import loss_named
from pacblend._metrics import with_loss
from pacblend._result.document import save_result
from pacblend._result.result import Result
from pacblend._result.summary import summary
from pacblend._result.verdict import blend_verdict
from pacblend._saved import write_document
from pacblend._tables import ReadOptions, open_table

_FLAGS = {"y_range": "--range", "random_state": "--seed"}


def open_inputs(
    paths: Sequence[str],
    flags: TableOptions,
    reading: ReadOptions,
    targets: Sequence[str] = (),
    context: Sequence[str] | None = None,
    baseline: str | None = None,
    **more: Any,
) -> list[InFiles]:
    """The table as an input for each of the ``targets``, or for that of the flags."""
    if not paths:
        raise InputError("Name the table: a CSV, Parquet or xlsx file, or - for standard input.")
    given = replace(flags.roles(), context=tuple(context or ()))
    if len(targets) < 2:
        table = open_table(paths, reading, flags.id, target=flags.target, classes=flags.classes)
        return [InFiles(table, given, baseline, **more)]
    table = open_table(paths, reading, flags.id, target=flags.target, targets=targets)
    table.declare(flags.classes or ())
    targets = list(map(table.column, targets))
    named = spelled_roles(replace(given, models=(), ignored=()), Header.of(table)).reserved
    free, found = [name for name in table.names if name not in (*targets, *named)], []
    for target in targets:
        elsewhere = several.other_targets_columns(free, target, targets)
        column = partial(several.model_for, columns=free, target=target)
        roles = replace(
            given,
            target=target,
            others=tuple(name for name in (*targets, *elsewhere) if name != target),
            models=tuple(name for name in map(column, given.models) if name not in elsewhere),
            ignored=tuple(map(column, given.ignored)),
        )
        found.append(InFiles(table, roles, baseline and column(baseline), **more))
    return found


def settings_for(inputs: InFiles, flags: TableOptions, **more: Any) -> Settings:
    """A guess at the task is announced, before anything can be refused for it."""
    given = flags.parameters()
    usual = flags.loss or default_loss(given, inputs.glimpse)
    loss = loss_named(with_loss({"loss": flags.loss, "metric": more.get("metric")}, usual)["loss"])
    if flags.loss is None and loss.classifies and not more.get("metric"):
        kind = "labels to vote on" if loss.votes else "class probabilities"
        say_note(f"The table looks like {kind}, so the loss is {loss.name}.")
    defaults = blend_class(loss.name)().get_params()
    if odd := sorted(set(given) - set(defaults)):
        flag = _FLAGS.get(odd[0], f"--{odd[0]}")
        raise InputError(f"{flag} does not go with the {loss.name} loss.")
    return Settings.of(defaults | given | {"loss": loss.name} | more)


def deliver(
    results: Sequence[Result], delta: float, out: str | None, json: bool, details: bool
) -> None:
    """Save each target's blend in one file if asked, and print them."""
    first = results[0]
    if out is not None and len(results) == 1:
        save_result(first, out)
    elif out is not None:
        write_document(out, first.schema.estimator, several.to_document(results, delta))
    if json:
        by_target = {result.schema.target: summary(result) for result in results}
        whole = {"delta": delta, "targets": by_target}
        say_json(whole if len(results) > 1 else by_target[first.schema.target])
        return
    if len(results) == 1:
        say_verdict(blend_verdict(first), details)
    else:
        for result in results:
            verdict = blend_verdict(result)
            headline = f"{result.schema.target!r}: {verdict.headline}"
            say_verdict(replace(verdict, headline=headline), details)
            say()
        if any(result.certificate for result in results):
            say(several.shared_delta(delta, len(results)))
    if out is not None:
        say()
        say(f"Saved to {out}.")
