"""Exporting a model to the target that its file name asks for."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from elmedge.privacy import without_unused_values
from elmedge_exporters.c.file import export_c
from elmedge_exporters.emitters import Arithmetic, InputType
from elmedge_exporters.onnx.file import export_onnx
from elmedge_exporters.report import ExportReport
from elmedge_runtime.files.document import stale_warning
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision

_INPUT_TYPES: dict[str, InputType] = {"float": "float32", "double": "float64", "int16": "int16"}


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    weights: Precision | None = None,
    inline: bool = False,
    name: str | None = None,
    arithmetic: Arithmetic | None = None,
    input_type: str | None = None,
) -> ExportReport:
    """Write a fitted estimator, its `model_` or a search's best, as .onnx, as .c with its header, or a .zip library.

    `weights` is "float32", "float16" or "int8", and by default the model's own. `inline` expands the Choquet
    function in an ONNX file, and `name` prefixes the symbols in C. For C, `arithmetic` is "float" or "integer",
    and `input_type` is "float", "double" or, for windows, "int16"; by default they suit the model. If the result
    differs from the model by more than parity allows, this raises ParityError and writes nothing.
    """
    model = getattr(model, "best_estimator_", model)
    fitted = getattr(model, "model_", model)
    if not isinstance(fitted, Model):
        advice = "A Pipeline goes through skl2onnx.to_onnx, a search needs refit=True, and a .elm file elmedge.load."
        raise ValueError(
            f"export needs a fitted elmedge estimator, and this {type(model).__name__} is not one. "
            + ("Call fit first." if hasattr(model, "save") and hasattr(model, "fit") else advice)
        )
    for key, value, choices in (
        ("weights", weights, get_args(Precision)),
        ("arithmetic", arithmetic, get_args(Arithmetic)),
        ("input_type", input_type, tuple(_INPUT_TYPES)),
    ):
        if value not in (None, *choices):
            raise ValueError(f"{key} must be one of {', '.join(choices)}, not {value!r}.")
    fitted = without_unused_values(fitted)
    if export_format(path, inline, name, arithmetic, input_type) != ".onnx":
        dtype = _INPUT_TYPES[input_type] if input_type else None
        report = export_c(fitted, path, precision=weights, name=name, arithmetic=arithmetic, input_type=dtype)
    else:
        report = export_onnx(fitted, path, precision=weights, inline=inline)
    if stale := stale_warning(fitted.training):
        report = replace(report, warnings=(*report.warnings, stale))
    for message in report.warnings:
        warnings.warn(message, UserWarning, stacklevel=2)
    return report


def export_format(
    path: str | os.PathLike[str], inline: bool, name: str | None, arithmetic: str | None, input_type: str | None
) -> str:
    """The path's suffix. Raises ValueError for an unknown one, or for an option of another format."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".onnx", ".c", ".zip"):
        raise ValueError(f"The output must end in .onnx or .c or .zip, which chooses its format, and {path} does not.")
    if inline and suffix != ".onnx":
        raise ValueError("Inlining applies to .onnx files only. Leave it out for C.")
    if name is not None and suffix == ".onnx":
        raise ValueError("A name applies to the symbols of .c files only. Leave it out for ONNX.")
    if (arithmetic == "integer" or input_type) and suffix == ".onnx":
        raise ValueError("Integer arithmetic and the input type apply to C only. Leave them out for ONNX.")
    return suffix
