"""Checking where a command will write, before it does any work."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from elmedge.cli.console import say
from elmedge_runtime.errors import DataError
from elmedge_runtime.serve.records import refuse_overwrite


def check_output(output: str, inputs: Sequence[str]) -> None:
    """Refuse an output that could not be written, or is one of the inputs. `expand` opens patterns."""
    refuse_overwrite(output, inputs)
    folder = Path(os.path.realpath(output)).parent
    if os.path.isdir(output) or output.endswith(os.sep) or not output:
        raise DataError(f"The output {output!r} is a folder. Give a file's name.")
    if os.path.exists(output) and not os.path.isfile(output):
        return
    if not folder.is_dir():
        raise DataError(f"Cannot write {output}: there is no folder {folder}. Make it first.")
    if not os.access(folder, os.W_OK):
        raise DataError(f"Cannot write {output}: {folder} is read-only. Choose another folder.")


def require_elm(output: str, command: str) -> None:
    if Path(output).suffix.lower() in (".onnx", ".c"):
        raise click.UsageError(f"{command} writes a .elm file. Make {output} from it with `elmedge export`.")


def say_how_to_export(output: str) -> None:
    say(f"  elmedge export {shlex.quote(output)} -o {shlex.quote(str(Path(output).with_suffix('.onnx')))}")
