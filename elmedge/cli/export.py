"""`elmedge export`."""

from dataclasses import asdict
from typing import Any

import click

from elmedge.cli.console import note, print_json, say
from elmedge.cli.options import json_option, model_argument
from elmedge.cli.outputs import check_output
from elmedge.exporting import export, export_format
from elmedge.reports.wording import size_text
from elmedge_exporters.parity import Parity
from elmedge_exporters.report import ExportReport
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema


@click.command("export")
@model_argument
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="FILE", help="A .onnx, a .c, or a .zip library."
)
@click.option(
    "--weights",
    type=click.Choice(["float32", "float16", "int8"]),
    help="How weights are stored. [default: the model's own]",
)
@click.option("--inline", is_flag=True, help="ONNX: expand the Choquet function, for runtimes without functions.")
@click.option("--name", metavar="NAME", help="C: the prefix of the symbols. [default: the file's stem]")
@click.option(
    "--arithmetic",
    type=click.Choice(["float", "integer"]),
    help="C: integer is quicker, most of all with no FPU. [default: float, unless a budget needed integer]",
)
@click.option(
    "--input-type",
    type=click.Choice(["float", "double", "int16"]),
    help="C: of the features. int16 is for a window's samples. [default: float, if it will do]",
)
@json_option
def command(model: str, output: str, weights: Any, as_json: bool, **options: Any) -> None:
    """Write the .elm file MODEL as ONNX or as C, once the result has been checked against it."""

    check_output(output, [model])
    try:
        export_format(output, **options)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    fitted = load_model(model)
    report = export(fitted, output, weights=weights, **options)
    if as_json:
        print_json(asdict(report))
    else:
        _print_report(report, fitted)
    for message in report.notes:
        note(message)


def describe_parity(parity: Parity, schema: Schema) -> str:
    if schema.task != "classification":
        unit = "of the target's standard deviation" if schema.task == "regression" else "in the score"
        return f"{parity.rows:,} rows, largest difference {parity.max_error:.2g} {unit}"
    exempt = f", {parity.exempt_rows:,} tied votes exempt" if parity.exempt_rows else ""
    return (
        f"{parity.rows:,} rows, largest difference in probability {parity.max_error:.2g}, "
        f"{parity.label_mismatches:,} labels changed{exempt}"
    )


def _print_report(report: ExportReport, model: Model) -> None:
    schema = model.schema
    say(f"Wrote {report.path} ({size_text(report.size)}): {report.precision} weights, {report.input_type} input.")
    if report.flash_bytes is not None and report.ram_bytes is not None:
        say(
            f"It needs about {size_text(report.flash_bytes)} of flash and {size_text(report.ram_bytes)} of RAM, "
            f"and at most {report.instructions:,} instructions on a Cortex-M4F."
        )
    if report.stack_bytes and report.caller_bytes:
        deepest = max(report.stack_bytes, key=report.stack_bytes.__getitem__)
        owned = " and ".join(f"{size_text(size)} for its {name}" for name, size in report.caller_bytes.items())
        say(
            f"Of that RAM, {size_text(report.stack_bytes[deepest])} is the stack of {deepest}, the deepest call, "
            f"and the caller owns {owned}. The header lists every function's stack."
        )
    if without_fpu := report.instructions_without_fpu:
        figure = without_fpu[report.arithmetic]
        advice = f"A core with no FPU, such as a Cortex-M0 or an ESP32-C3, takes roughly {figure:,} instructions."
        if without_fpu.get("integer", figure) < figure:
            advice += f" There, export with --arithmetic integer, which takes roughly {without_fpu['integer']:,}."
        say(advice)
    if report.rounding and report.precision == model.precision and report.rounding.max_error < 1e-9:
        say(f"Training had already rounded the weights to {report.precision}, so the .elm file gives the same answers.")
    elif report.rounding:
        say(f"{report.losses.capitalize()} moved the original: {describe_parity(report.rounding, schema)}.")
        if report.flash_bytes is not None:
            say(f"`elmedge evaluate --arithmetic {report.arithmetic}` scores what the device computes from your data.")
    held_to = " That is with the rounded model, not the original." if report.warnings and report.rounding else ""
    say(
        f"Parity holds: {describe_parity(report.parity, schema)}.{held_to}"
        if report.parity
        else "Parity was not checked."
    )
