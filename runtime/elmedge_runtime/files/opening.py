"""Opening a model file: the one place that tells which kind it is."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Literal

from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.elm import read_elm
from elmedge_runtime.model.model import Model

FileKind = Literal["elm", "onnx"]
C_SIGNATURE = b"/* Written by elmedge"
_IR_VERSION_8 = b"\x08\x08"


@contextmanager
def open_model_file(path: str | os.PathLike[str]) -> Iterator[tuple[FileKind, BufferedReader]]:
    """The file and its kind: by its contents, or by its name if they are damaged. Errors gain the file's name."""
    with open(path, "rb") as file:
        start, suffix = file.peek(len(C_SIGNATURE)), Path(path).suffix.lower()
        try:
            if start.startswith(C_SIGNATURE):
                raise ModelFileError(
                    "it is C code, which `elmedge export` checked as it wrote it and whose self_test function "
                    "checks it on a device. Here, give the .elm file that it was made from"
                )
            is_elm = start.startswith(b"PK") or (suffix == ".elm" and not start.startswith(_IR_VERSION_8))
            yield "elm" if is_elm else "onnx", file
        except ModelFileError as error:
            raise ModelFileError(f"Cannot use {os.fspath(path)}: {error}.") from None


def load_model(path: str | os.PathLike[str]) -> Model:
    """The model in a .elm file."""
    with open_model_file(path) as (kind, file):
        if kind == "onnx" and file.peek(2).startswith(_IR_VERSION_8):
            raise ModelFileError(
                "it is an ONNX export, which can be run but cannot be exported again, updated or loaded as an "
                "estimator. Give the .elm file that it was made from, or run it with elmedge_runtime.Predictor"
            )
        return read_elm(file)[1]
