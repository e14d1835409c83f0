"""The command line. One file per command: parse, call, print."""

import io
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

from pacblend._cli.arguments import check_arguments
from pacblend._cli.invocation import RUNNING, Invocation
from pacblend._cli.output import discard, say_error, say_warning
from pacblend._errors import InputError
from pacblend._version import __version__

_COMMANDS = {  # a command is imported only when it runs, so the list cannot read its docstring
    "What do I ship, and is it better?": {
        "fit": "Choose a blend from a table of predictions, and certify it.",
        "track": "Blend forecasts over time, and certify the gain so far.",
        "predict": "Apply a saved blend or regression to new rows.",
        "export": "Write a saved blend as SQL, or as one Python function.",
    },
    "How bad can it be, and is that still true?": {
        "certify": "Certify weights from any tool.",
        "monitor": "Watch new labelled rows, and raise an alarm if the certificate fails.",
    },
    "The classical methods": {
        "compare": "Run every method side by side.",
        "bound": "Evaluate the PAC-Bayes bounds for a risk, a KL and an n.",
        "regress": "Fit least squares that survives heavy tails.",
    },
}


def _app() -> App:
    app = App(
        name="pacblend",
        help="Which blend of your models to ship, and how bad it can be on new data.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        config=check_arguments,
        result_action="return_value",
    )
    for rank, (title, commands) in enumerate(_COMMANDS.items()):
        group = Group(title, sort_key=rank)
        for place, (name, summary) in enumerate(commands.items()):
            home = f"pacblend._cli.{name}:{name}"
            app.command(home, name=name, help=summary, group=group, sort_key=place)
    app["--help"].group = app["--version"].group = Group("About", sort_key=len(_COMMANDS))
    return app


def _run(arguments: Sequence[str]) -> int | None:
    """A command may return a status of its own."""
    command, bound, _ = _app().parse_args(arguments, print_error=False, exit_on_error=False)
    return command(*bound.args, **bound.kwargs)


def _show_warning(running: Invocation, message: object, *_: object, **__: object) -> None:
    running.warnings.append(str(message))
    say_warning(str(message))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. A user's mistake gives status 2 and one plain message."""
    RUNNING.set(running := Invocation(tuple(sys.argv[1:] if arguments is None else arguments)))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, running)
            status = _run(running.arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        discard(sys.stdout)
        return 141
    except (InputError, CycloptsError) as error:
        say_error(str(error))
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
    return status or (141 if running.unread else 0)


def _stop(number: int, _: object) -> NoReturn:
    """Unwind as Ctrl-C does, so that drafts and temporary copies are removed."""
    sys.exit(128 + number)


def console() -> NoReturn:
    """Run the process's own command line, and exit."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _stop)
    sys.exit(main())
