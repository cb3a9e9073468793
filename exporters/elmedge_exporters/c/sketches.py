"""The Arduino sketches: a library's examples, and the one that captures training data. All read one sensor file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from elmedge_exporters.c.source import CSource
from elmedge_exporters.emitters import Arithmetic, InputType
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.writing.c_template import render
from elmedge_exporters.writing.c_text import number_literals
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision
from elmedge_runtime.model.window import Window

_SENSOR, _EXAMPLE, _LESSONS, _CRC = (f"elmedge_{name}.h" for name in ("sensor", "example", "lessons", "crc"))
_WEIGHTS: dict[int, Precision] = {32: "float32", 16: "float16", 8: "int8"}
_INPUTS: dict[int, InputType] = {2: "int16", 4: "float32", 8: "float64"}
_REPLAY_VERSION = 1
_AXIS = re.compile(r"(?i)(?:(?P<gyroscope>g|gyr|gyro|gyroscope)|a|acc|accel|acceleration|accelerometer)?[_. ]?([xyz])")
_STANDARD_GRAVITY, _MOST_USUAL_G, _MOST_DEGREES_A_SECOND = 9.80665, 4, 2400
_LEAST_DEGREES_A_SECOND = 35
"""A gyroscope that never passed this may have been logged in radians."""


def example_files(code: CSource, lowered: Lowered) -> dict[str, str]:
    """By their paths in the library. Arduino builds a sketch from its own folder, so each has all its headers."""
    model, counts = lowered.reference, lowered.front.counts_per_unit.ravel().astype(np.float32)
    axes, gravity = imu_axes(model)
    fields = {
        **code.fields,
        "listens": model.schema.has_events,
        "spare": model.teaching.spare if model.teaching else 0,
        "rate": model.schema.window.rate if model.schema.window else None,
        "imu_axes": axes,
        "gravity": gravity,
        "counts_per_unit": number_literals(counts),
        "deepest_stack": max(code.memory.stacks.values()),
        "weight_bits": 8 * np.dtype(model.precision).itemsize,
    }
    includes = {"Predict": [_EXAMPLE, _SENSOR], "Replay": [_CRC]}
    if model.schema.has_events:
        includes["Listen"] = [_EXAMPLE, _SENSOR, *([_LESSONS] if model.teaching else [])]
    return {
        f"examples/{sketch}/{file}": render(f"sketches/{file}", fields)
        for sketch, headers in includes.items()
        for file in (f"{sketch}.ino", *headers)
    }


def write_capture_sketch(folder: Path, sound: bool) -> Path:
    """Returns the .ino, which Arduino wants named as its folder. No file is replaced, since users edit these."""
    name = folder.resolve().name
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}", name):
        raise DataError(f"Arduino opens no sketch named {name!r}. Use ASCII letters, digits, _, - and dots.")
    templates = {folder / f"{name}.ino": "Capture.ino", folder / _SENSOR: _SENSOR, folder / _CRC: _CRC}
    if taken := [path for path in templates if path.exists()]:
        raise DataError(f"{taken[0]} is there already, and would be lost. Choose a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, template in templates.items():
        with atomic_write(path) as file:
            file.write(render(f"sketches/{template}", {"sound": sound}).encode())
    return folder / f"{name}.ino"


def replayed_form(form: Sequence[int]) -> tuple[Precision, Arithmetic, InputType]:
    """What a board that runs Replay says of how its model was exported."""
    bits, arithmetic, input_bytes, version = form
    if version != _REPLAY_VERSION or bits not in _WEIGHTS or input_bytes not in _INPUTS:
        raise DataError("The board's Replay is from another release of elmedge. Export the model again, and upload it.")
    return _WEIGHTS[bits], "integer" if arithmetic == ord("i") else "float", _INPUTS[input_bytes]


def imu_axes(model: Model) -> tuple[list[int], float]:
    """Each channel's place among an IMU's six axes, and what training had for 1 g.

    There are no places unless every channel is named as an axis, and is in g or m/s², or in degrees a second.
    """
    matches = [_AXIS.fullmatch(name) for name in model.schema.names]
    if not isinstance(model.front, Window) or not all(matches):
        return [], 1.0
    axes = np.array(["xyz".index(match[2].lower()) + 3 * bool(match["gyroscope"]) for match in matches if match])
    reach = np.array([max(-column.low, column.high) for column in model.schema.columns])
    # An accelerometer always feels gravity, so its usual reading is about 1 g, whatever else moves it.
    usual = np.linalg.norm(np.hypot(model.front.centers, 1 / model.front.scales)[axes < 3])
    gravity = _STANDARD_GRAVITY if usual > _STANDARD_GRAVITY / 2 else 1.0
    turns = reach[axes >= 3].max(initial=0) or _LEAST_DEGREES_A_SECOND
    fits = usual < _MOST_USUAL_G * gravity and _LEAST_DEGREES_A_SECOND <= turns <= _MOST_DEGREES_A_SECOND
    return axes.tolist() if fits else [], gravity
