"""What fit, certify and compare share: from flags to an input and settings, and showing a blend."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pacblend._cli.flags import TableOptions
from pacblend._cli.output import say, say_json, say_note
from pacblend._cli.verdict import say_verdict
from pacblend._data.files import InFiles
from pacblend._data.guessing import default_loss
from pacblend._errors import InputError
from pacblend._estimators.choosing import blend_class
from pacblend._fitting.settings import Settings
from pacblend._losses import loss_named
from pacblend._metrics import with_loss
from pacblend._result.document import save_result
from pacblend._result.result import Result
from pacblend._result.summary import summary
from pacblend._result.verdict import blend_verdict
from pacblend._tables import ReadOptions, open_table

_FLAGS = {"y_range": "--range", "random_state": "--seed"}


def open_input(
    paths: Sequence[str],
    flags: TableOptions,
    reading: ReadOptions,
    context: Sequence[str] | None = None,
    **more: Any,
) -> InFiles:
    if not paths:
        raise InputError("Name the table: a CSV, Parquet or xlsx file, or - for standard input.")
    table = open_table(paths, reading, flags.id, target=flags.target, classes=flags.classes)
    return InFiles(table, replace(flags.roles(), context=tuple(context or ())), **more)


def settings_for(inputs: InFiles, flags: TableOptions, **more: Any) -> Settings:
    """A guess at the task is announced, before anything can be refused for it."""
    given = flags.parameters()
    usual = flags.loss or default_loss(given, inputs.glimpse)
    loss = loss_named(with_loss({"loss": flags.loss, "metric": more.get("metric")}, usual)["loss"])
    if flags.loss is None and loss.classifies and not more.get("metric"):
        kind = "labels to vote on" if loss.votes else "class probabilities"
        say_note(f"The table looks like {kind}, so the loss is {loss.name}; --loss overrides that.")
    defaults = blend_class(loss.name)().get_params()
    if odd := sorted(set(given) - set(defaults)):
        flag = _FLAGS.get(odd[0], f"--{odd[0]}")
        raise InputError(f"{flag} does not go with the {loss.name} loss.")
    return Settings.of(defaults | given | {"loss": loss.name} | more)


def deliver(result: Result, out: str | None, json: bool, details: bool) -> None:
    """Save the blend if asked, and print it."""
    if out is not None:
        save_result(result, out)
    if json:
        say_json(summary(result))
        return
    say_verdict(blend_verdict(result), details)
    if out is not None:
        say()
        say(f"Saved to {out}.")
