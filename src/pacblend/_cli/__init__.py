"""The command line. One file per command: parse, call, print."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from pacblend._cli.invocation import RUNNING, Invocation
from pacblend._cli.output import say_error
from pacblend._errors import InputError
from pacblend._version import __version__

_COMMANDS = {  # a command is imported only when it runs, so the list cannot read its docstring
    "fit": "Choose a blend from a table of predictions, and certify it.",
    "track": "Blend forecasts over time, and certify the gain so far.",
    "predict": "Apply a saved blend or regression to new rows.",
    "certify": "Certify weights from any tool.",
    "compare": "Run every method side by side.",
    "bound": "Evaluate the PAC-Bayes bounds for a risk, a KL and an n.",
    "regress": "Fit least squares that survives heavy tails.",
}
_DASH = "\0"  # stands in for a lone -, which the parser would take for an option


def _app() -> App:
    app = App(
        name="pacblend",
        help="Which blend of your models to ship, and how bad it can be on new data.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for place, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"pacblend._cli.{name}:{name}", name=name, help=summary, sort_key=place)
    return app


def _run(arguments: Sequence[str]) -> None:
    tokens = [_DASH if argument == "-" else argument for argument in arguments]
    command, bound, _ = _app().parse_args(tokens, print_error=False, exit_on_error=False)
    if bound.args.count(_DASH) < tokens.count(_DASH):
        raise InputError("A lone - means standard input, so it cannot be an option's value.")
    command(*("-" if value == _DASH else value for value in bound.args), **bound.kwargs)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. A user's mistake gives status 2 and one plain message."""
    RUNNING.set(running := Invocation(tuple(sys.argv[1:] if arguments is None else arguments)))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = running.show_warning
            _run(running.arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, CycloptsError) as error:
        say_error(str(error).replace(_DASH, "-"))
        return 2
    except OSError as error:
        say_error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return 2
    except ModuleNotFoundError as error:
        if error.name not in ("dask", "distributed"):
            raise
        say_error('A cluster needs Dask. Install the extra: pip install ".[dask]" in a clone.')
        return 2
    except MemoryError as error:
        say_error(f"Out of memory. {error} Use fewer rows or models, or a method that streams.")
        return 2
    except KeyboardInterrupt:
        say_error("Interrupted.")
        return 130
    return 0


def console() -> NoReturn:
    """Run the process's own command line, and exit."""
    status = main()
    gc.freeze()  # or the exit walks every imported object, which takes longer than a small fit
    sys.exit(status)
