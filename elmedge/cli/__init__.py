"""The `elmedge` command. Each subcommand is the `command` of its own module, imported when it is run."""

import errno
import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

__all__ = ["main"]

_COMMANDS = {
    "demo": "Train, export, verify and predict on a bundled data set.",
    "record": "Record from a board's serial port, or from the microphone.",
    "train": "Train a model on sensor logs, sound or a table.",
    "export": "Write a model as ONNX or as C.",
    "predict": "Give a model's answers or events for files, a port or the microphone.",
    "evaluate": "Score a model on data whose answers are known.",
    "compare": "Compare methods on your own data.",
    "update": "Teach an updatable model new rows.",
    "inspect": "Show a model's columns, classes and members.",
    "verify": "Check that a model file computes what it should.",
    "bench": "Measure a model's speed and memory on this machine.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"elmedge.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        # Here, since they bring NumPy, which would take `elmedge --help` from 0.05 s to 0.3 s.
        from elmedge.cli.console import visible, warn
        from elmedge_runtime.serve.terminal import open_closed_streams, print_line

        open_closed_streams()
        _print_any_text()
        try:
            with _unwinding_on_termination(), warnings.catch_warnings(action="default", category=UserWarning):
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                return super().invoke(ctx)
        except KeyboardInterrupt:
            print_line("Interrupted.", sys.stderr)
            ctx.exit(130)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:
            message = _explain(error)
            if message is None:
                raise
            print_line("Error: " + "\n".join(map(visible, message.splitlines())), sys.stderr)
            ctx.exit(1)


def _explain(error: Exception) -> str | None:
    """The message for a failure that the user can put right. Anything else is a bug, and keeps its traceback."""
    # Here, since they would take `elmedge --help` from 0.05 s to 0.5 s.
    from elmedge_exporters.parity import ParityError
    from elmedge_runtime.errors import DataError, ModelFileError

    if isinstance(error, DataError | ModelFileError | ParityError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer nodes or columns, or a small --chunk-rows."
    if isinstance(error, OSError) and error.errno != errno.EPIPE:  # Click ends quietly when the reader has gone.
        return f"{error.filename or 'Input or output failed'}: {error.strerror or error}."
    return None


def _print_any_text() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if stream.encoding == "ascii" else None, errors="backslashreplace")


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let `kill` end the command as Ctrl-C does, so that half-written temporary files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@click.group(
    "elmedge", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="elmedge", prog_name="elmedge", help="Show the version.")
def main() -> None:
    """Train a small, fast model on sensor data, sound or a table, and export it for a device.

    Start with `elmedge demo`, or with `elmedge train data.csv --target COLUMN -o model.elm`.
    """
