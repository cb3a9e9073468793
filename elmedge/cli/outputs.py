"""Checking where a command will write, before it does any work."""

import os
from collections.abc import Sequence
from pathlib import Path

from elmedge_runtime.errors import DataError
from elmedge_runtime.serve.records import refuse_overwrite


def check_output(output: str, inputs: Sequence[str]) -> None:
    """Refuse an output that could not be written, or is one of the inputs. `tables.table.expand` opens patterns."""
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
