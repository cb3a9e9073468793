"""The .zip library that the Arduino IDE, PlatformIO, CMake, ESP-IDF and Zephyr each take as it is."""

import io
import os
import struct
import time
import zipfile

import numpy as np

from elmedge_exporters.c.constants import column_constants
from elmedge_exporters.c.sketches import example_files
from elmedge_exporters.c.source import CSource
from elmedge_exporters.emitters import learns
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.writing.c_template import render
from elmedge_exporters.writing.c_text import number_literals
from elmedge_runtime.errors import DataError

_MANIFESTS = (
    *("library.properties", "library.json", "CMakeLists.txt"),
    *("zephyr/module.yml", "zephyr/CMakeLists.txt", "zephyr/Kconfig"),
)
_ZIP_TIMES = (315_532_800, 2**31 - 1)
"""The first and last seconds that an entry can be dated to: 1980 and 2038."""
_LONGEST_NAME = 50  # PlatformIO's limit. Arduino's is 63.
_CMAKE_TARGETS = ("all", "clean", "help", "install", "package", "preinstall", "test", "m")
# The headers and libraries of Arduino's cores, and ESP-IDF's components. A library of the same name would be found
# first, and some file systems ignore case.
_TAKEN_NAMES = """
    binary client eeprom new print printable server spi stream udp wire hid softwareserial servo sd keyboard mouse
    pdm mbed rtos scheduler flashiap usb i2s preferences fs wifi ble ticker update network ethernet littlefs spiffs
    log driver console heap main hal soc freertos json bt lwip vfs ulp efuse fatfs mqtt cxx xtensa riscv unity
"""


def library_header(name: str) -> str:
    """The header's file name in a library whose symbols begin with `name`."""
    if len(name) > _LONGEST_NAME:
        raise DataError(f"A library's name has at most {_LONGEST_NAME} characters. Give a shorter one with --name.")
    if name.lower() in _TAKEN_NAMES.split() or name.lower().startswith(("arduino_", "elmedge_", "esp_")):
        raise DataError(f"A library named {name!r} would hide a part of Arduino or of ESP-IDF. Choose another name.")
    return f"{name}.h"


def pack_library(code: CSource, lowered: Lowered, name: str) -> bytes:
    """Its files are dated now, so that a build sees that they have changed, or else as SOURCE_DATE_EPOCH says."""
    target = f"{name}_model" if name.lower() in _CMAKE_TARGETS else name
    fields = {**code.fields, **_program_fields(lowered, name), "target": target}
    files = {
        f"src/{name}.c": code.source,
        f"src/{name}.h": code.header,
        "extras/predict.c": render("library/predict.c", fields),
        **{file: render(f"library/{file}", fields) for file in _MANIFESTS},
        **example_files(code, lowered),
    }
    packed, (seconds, date) = io.BytesIO(), _date()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            entry = zipfile.ZipInfo(f"{name}/{path}", date[:6])
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            # A zip's own date has no time zone, and counts in twos of seconds. This extra field has neither fault.
            entry.extra = struct.pack("<HHBl", 0x5455, 5, 1, seconds)
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _date() -> tuple[int, time.struct_time]:
    if not (epoch := os.environ.get("SOURCE_DATE_EPOCH")):
        return min(int(time.time()), _ZIP_TIMES[1]), time.localtime()
    if not epoch.isdecimal():
        raise DataError(
            f"SOURCE_DATE_EPOCH is {epoch!r}, and must be a number of seconds since 1970. Mend or unset it."
        )
    seconds = min(max(int(epoch), _ZIP_TIMES[0]), _ZIP_TIMES[1])
    return seconds, time.gmtime(seconds)


def _program_fields(lowered: Lowered, name: str) -> dict[str, object]:
    """For extras/predict.c, whose sensor gives the middle of each training range, or the first category."""
    schema, front = lowered.reference.schema, lowered.front
    middles = [(c.low + c.high) / 2 if c.kind == "numeric" else 0 if c.categories else np.nan for c in schema.columns]
    row = np.broadcast_to(np.array(middles, float), schema.shape[::-1]).T
    literals = number_literals(front.as_received(row[None]).reshape(len(middles), -1)[:, 0])
    values = "sample" if schema.window else "features"
    push = "push_score(&state, " if learns(lowered.reference) else "push("
    constants = column_constants(schema, name.upper())
    return {
        "values": values,
        "readings": [f"{values}[{constant}] = {value};" for constant, value in zip(constants, literals, strict=True)],
        "push": f"{name}_{push}&stream, sample, results)",
    }
