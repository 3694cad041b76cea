"""The program. Each command imports its workflow when it runs, so that `--help` answers at once."""

import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import neurocause as api
from neurocause.cli import analyses, cohorts
from neurocause.cli import options as o
from neurocause.cli.importing import import_command
from neurocause.errors import DISK_FULL, InputError, is_machines_fault

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, a fifth of the imports' time goes to searches for garbage
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"neurocause {api.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Predict dementia from scans and records, show whether the result is real, and find what carries it."""


def show_cache(
    context: typer.Context, clear: Annotated[bool, typer.Option("--clear", help="Delete every entry.")] = False
) -> None:
    """Show what the cache holds, or clear it. It is derived from participants' data."""
    from neurocause.execution.cache import cache_folder

    settings = o.settings_of(context)
    if clear:
        print(f"Deleted {api.clear_cache(settings)} entries from {cache_folder(settings)}")
    else:
        print(cache_folder(settings), api.cache_contents(settings).to_string(index=False), sep="\n")


_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": analyses.demo,
    "simulate": cohorts.simulate,
    "import": import_command,
    "check": cohorts.check,
    "preprocess": cohorts.preprocess,
    "summarize": cohorts.summarize,
    "connectivity": analyses.connectivity,
    "compare": analyses.compare,
    "evaluate": analyses.evaluate,
    "train": analyses.train,
    "predict": analyses.predict,
    "cache": show_cache,
}
for name, command in _COMMANDS.items():
    app.command(name)(o.with_common_options(command))


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except InputError as error:
        _stop(str(error))
    except OSError as error:
        if not is_machines_fault(error):
            raise
        remedy = "Make room (`neurocause cache` shows what it takes)" if error.errno in DISK_FULL else "Correct that"
        _stop(f"{error}. {remedy} and run the same command; finished work is kept.")
    finally:
        gc.freeze()  # or Python's last collection spends a second on torch's objects


def _stop(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
