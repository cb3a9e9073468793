"""The .zip library that the Arduino IDE, PlatformIO and CMake each take as it is."""

import io
import zipfile
from pathlib import Path

import numpy as np

from elmedge_exporters.c.constants import column_constants
from elmedge_exporters.c.source import CSource
from elmedge_exporters.c_template import render
from elmedge_exporters.c_text import C_TYPES, number_literals
from elmedge_exporters.lowering import Lowered
from elmedge_runtime.errors import DataError

_TEMPLATES = Path(__file__).parent / "templates" / "library"
_LONGEST_NAME = 50  # PlatformIO's limit. Arduino's is 63.
_CMAKE_TARGETS = ("all", "clean", "help", "install", "package", "preinstall", "test", "m")
# A library's folder comes on the include path, and some file systems ignore case.
_ARDUINO_HEADERS = ("binary", "client", "eeprom", "new", "print", "printable", "server", "spi", "stream", "udp", "wire")


def library_header(name: str) -> str:
    """The header's file name in a library whose symbols begin with `name`."""
    if len(name) > _LONGEST_NAME:
        raise DataError(f"A library's name has at most {_LONGEST_NAME} characters. Give a shorter one with --name.")
    if name.lower() in _ARDUINO_HEADERS:
        raise DataError(f"A library named {name!r} would hide one of Arduino's own headers. Choose another name.")
    return f"{name}.h"


def pack_library(code: CSource, lowered: Lowered, name: str) -> bytes:
    """The same code always gives the same bytes."""
    fields = {
        "name": name,
        "NAME": name.upper(),
        "target": f"{name}_model" if name.lower() in _CMAKE_TARGETS else name,
        "task": lowered.reference.schema.task,
        "outputs": lowered.reference.schema.n_outputs,
        "feature_type": C_TYPES[lowered.front.input_type],
        "result_type": C_TYPES[lowered.head.output_type],
        "readings": "\n".join(f"    {line}" for line in _readings(lowered, name.upper())),
    }
    files = {
        f"src/{name}.c": code.source,
        f"src/{name}.h": code.header,
        "examples/Predict/Predict.ino": render(_TEMPLATES / "Predict.ino", fields),
        "extras/predict.c": render(_TEMPLATES / "predict.c", fields),
        **{
            file: render(_TEMPLATES / file, fields) for file in ("library.properties", "library.json", "CMakeLists.txt")
        },
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            entry = zipfile.ZipInfo(f"{name}/{path}")
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _readings(lowered: Lowered, prefix: str) -> list[str]:
    """Statements that give each feature the middle of its training range, or its first category."""
    schema = lowered.reference.schema
    middles = [(c.low + c.high) / 2 if c.kind == "numeric" else 0 if c.categories else np.nan for c in schema.columns]
    pairs = zip(
        column_constants(schema, prefix), number_literals(np.array(middles, lowered.front.input_type)), strict=True
    )
    if schema.window is None:
        return [f"features[{constant}] = {value};" for constant, value in pairs]
    samples = [f"    features[{constant} * {prefix}_WINDOW + t] = {value};" for constant, value in pairs]
    return [f"for (long t = 0; t < {prefix}_WINDOW; t++) {{", *samples, "}"]
