"""The `ackrec` command."""

import gc
import io
import logging
import os
import re
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from ackrec.cli import (
    classes,
    clustering,
    concepts,
    data,
    demo,
    forgetting,
    impact,
    importing,
    planning,
    recommending,
    serving,
    studies,
    tracing,
)
from ackrec.cli.flags import as_flag
from ackrec.cli.torchrun import check_launch, defer_to_first_process
from ackrec.processes import is_first_process
from data_pipeline.base.interrupts import is_swallowed_signal
from data_pipeline.base.memory import fit_address_limit, shortage_explained
from data_pipeline.base.messages import InputError, log
from data_pipeline.base.parameters import worded_as

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_UNDECODED = re.compile("[\udc80-\udcff]")  # how Python holds bytes that the locale cannot read

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    demo,
    data,
    importing,
    concepts,
    recommending,
    studies,
    planning,
    serving,
    impact,
    forgetting,
    classes,
    clustering,
):
    app.add_typer(commands.app)
app.add_typer(tracing.app, name="kt")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("ackrec"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Tell each learner which concept to study next, and why. Start with `ackrec demo`."""


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    handler, level = logging.StreamHandler(sys.stderr), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    try:
        check_launch(arguments)
        with worded_as(as_flag), shortage_explained():
            app(arguments, prog_name="ackrec")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (InputError, OSError) as error:
        defer_to_first_process()
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except UnicodeEncodeError:
        if not (undecoded := [word for word in arguments if _UNDECODED.search(word)]):
            raise
        print(
            f"Error: The argument {os.fsencode(undecoded[0])!r} is not text in this locale's "
            f"encoding, {sys.getfilesystemencoding()}. Set LC_ALL to the locale that it was "
            "typed in.",
            file=sys.stderr,
        )
        return 2
    except Exception as error:
        if not is_swallowed_signal(error):
            raise
        return 128 + signal.SIGINT
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 0


def _restart_in_utf8() -> None:
    """In an ASCII locale, take arguments as UTF-8, as Python does unless PYTHONUTF8=0.

    Only a new interpreter can. A path decoded here could no longer be opened, and one left
    undecoded could not be given to Arrow or DuckDB.
    """
    is_ascii = sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1"
    if is_ascii and _UNDECODED.search("".join([*sys.argv, str(Path.cwd())])):
        arguments = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, os.environ | {"PYTHONUTF8": "1"})


def main() -> None:
    _restart_in_utf8()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Unwinding removes unfinished output files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Torch and numba hold very many objects that never become garbage. Searching them again and
    # again while they load, and at exit, would take a third of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    fit_address_limit()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
