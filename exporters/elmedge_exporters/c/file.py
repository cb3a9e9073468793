"""The C source and its header: building them, and putting them in place once they have been shown to be right."""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from elmedge_exporters.c.check import NoCompilerError, find_compiler, run_source
from elmedge_exporters.c.cost import Footprint, instructions_without_fpu
from elmedge_exporters.c.library import library_header, pack_library
from elmedge_exporters.c.source import CSource, write_source
from elmedge_exporters.emitters import Arithmetic, InputType
from elmedge_exporters.lowering import IntegerModel, Lowered, lower_for_c
from elmedge_exporters.parity import (
    Parity,
    ParityError,
    checked_rows,
    measure_parity,
    require_guard_parity,
    require_parity,
)
from elmedge_exporters.report import ExportReport, make_report
from elmedge_exporters.writing.c_text import header_name, symbol_prefix
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.opening import C_SIGNATURE
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.parts import Precision
from elmedge_runtime.model.schema import listed

_UNKNOWN_RATE = (
    "Training did not know the samples' rate, so the examples take a Nano 33 BLE's own, or elsewhere 100 Hz. "
    "If the data had another, train with --rate."
)


def export_c(
    model: Model,
    path: str | os.PathLike[str],
    *,
    precision: Precision | None = None,
    name: str | None = None,
    arithmetic: Arithmetic | None = None,
    input_type: InputType | None = None,
    features: Floats | None = None,
) -> ExportReport:
    """Write the source and, beside it, the header; or, for a .zip, a library of them.

    Their symbols begin with `name`, or else the file's stem. Where there is a C compiler, they are written only
    if they have parity on synthetic rows and on any `features` [n, columns]; else ParityError.
    """
    path = Path(path)
    zipped = path.suffix.lower() == ".zip"
    header = header_name(Path(library_header(symbol_prefix(path, name))) if zipped else path)
    prefix = symbol_prefix(path, name)
    if not zipped:
        _require_replaceable(path, "source")
        _require_replaceable(path.with_name(header), "header")
    lowered = lower_for_c(model, precision, arithmetic, input_type)
    code = write_source(lowered, prefix, header)
    rows = checked_rows(model, features)
    notes = _notes(lowered, code)
    try:
        parity = _check(code, lowered, rows)
    except NoCompilerError as reason:
        parity = None
        notes.append(f"Parity was not checked, since {reason}. Call {prefix}_self_test on the device.")
    if zipped:
        if model.schema.window and not model.schema.window.rate:
            notes.append(_UNKNOWN_RATE)
        files = {path: pack_library(code, lowered, prefix)}
    else:
        files = {path.with_name(header): code.header.encode(), path: code.source.encode()}
    with ExitStack() as unfinished:
        for destination, content in files.items():
            file = unfinished.enter_context(atomic_write(destination))
            # The last is renamed first, so a full disk must have shown itself for the others by then.
            file.write(content)
            file.flush()
    report = make_report(model, lowered, rows, path, sum(map(len, files.values())), parity, tuple(notes))
    return replace(
        report,
        **code.cost._asdict(),
        instructions_without_fpu=_without_fpu(model, lowered, input_type),
        stack_bytes={f"{prefix}_{function}": size for function, size in code.memory.stacks.items()},
        caller_bytes=code.memory.owned,
        warnings=report.warnings + _over_budget(model, code.cost),
    )


def double_notes(lowered: Lowered) -> list[str]:
    """Why C takes or gives doubles, if it does."""
    notes = []
    if lowered.front.wide_columns:
        notes.append(
            f"In C the features are doubles, since float is too coarse for {listed(lowered.front.wide_columns)}. "
            "That is slow on most microcontrollers, and an AVR has none. Subtract a constant from such a column "
            "before training, or export with --input-type float."
        )
    if lowered.head.output_type == "float64":
        notes.append("In C the predictions are doubles, since float is too coarse for the target.")
    return notes


def _without_fpu(model: Model, lowered: Lowered, input_type: InputType | None) -> dict[Arithmetic, int]:
    figures = {lowered.arithmetic: instructions_without_fpu(lowered)}
    if lowered.arithmetic == "float":
        with suppress(DataError):  # Integer arithmetic does not cover every model.
            figures["integer"] = instructions_without_fpu(lower_for_c(model, None, "integer", input_type))
    return figures


def _over_budget(model: Model, cost: Footprint) -> tuple[str, ...]:
    if model.device is None:
        return ()
    limits = {
        "bytes of flash": (cost.flash_bytes, model.device.max_flash),
        "instructions": (cost.instructions, model.device.max_instructions),
        "bytes of RAM": (cost.ram_bytes, model.device.max_ram),
    }
    return tuple(
        f"As exported it may take {spent:,} {unit}, and it was trained to fit in {limit:,}. "
        "The budget holds for an export with the model's own weights, arithmetic and input type."
        for unit, (spent, limit) in limits.items()
        if limit is not None and spent > limit
    )


def _require_replaceable(path: Path, role: str) -> None:
    """Firmware may well have a source or a header of its own with the model's name."""
    if path.is_file() and path.stat().st_size and not path.read_bytes().startswith(C_SIGNATURE):
        raise DataError(
            f"{path} is in the way of the model's {role}, and elmedge did not write it. "
            "Move it, or export under another file name."
        )


def _check(code: CSource, lowered: Lowered, rows: Floats) -> Parity:
    run = run_source(code, find_compiler(), lowered.front.as_received(rows))
    require_guard_parity(lowered.reference, rows, run.novelty if lowered.reference.novelty else None, None, "C code")
    outputs, *bounds = np.hsplit(run.results, run.results.shape[1] // lowered.reference.schema.n_outputs)
    parity = measure_parity(lowered.reference, rows, outputs, run.statuses, bounds)
    if isinstance(lowered.reference, IntegerModel) and (wrong := (run.fixed != lowered.reference.fused(rows)).sum()):
        raise ParityError(f"{wrong} of the C code's integers differ from the reference's, so nothing was written.")
    require_parity(parity, "C code")
    if run.self_test_failures:
        raise ParityError(f"The C code failed {run.self_test_failures} rows of its self-test, so nothing was written.")
    return parity


def _notes(lowered: Lowered, code: CSource) -> list[str]:
    notes, schema, counts = double_notes(lowered), lowered.reference.schema, lowered.front.counts_per_unit.ravel()
    if (counts != 1).any() and lowered.front.streamed is lowered.front:
        factors = ", ".join(f"{name!r} by {factor:.10g}" for name, factor in zip(schema.names, counts, strict=True))
        notes.append(
            f"Not every channel was in a sensor's counts, so to make an int16 sample multiply {factors}. "
            f"The header has these as {code.fields['NAME']}_COUNTS_PER_UNIT."
        )
    if code.passes > 1:
        notes.append(
            f"To keep the stack small, the members run {code.passes} times for each row. Compile with "
            f"-DELMEDGE_CLASSES_PER_PASS={lowered.reference.schema.n_outputs} to spend stack instead of time."
        )
    return notes
