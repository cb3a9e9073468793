"""`elmedge inspect`."""

import os

import click

from elmedge.cli.console import print_json, say
from elmedge.cli.options import json_option, model_argument
from elmedge.cli.summary import print_columns, print_members
from elmedge.reports.wording import describe_target, describe_window, size_text
from elmedge_runtime import Predictor
from elmedge_runtime.model.schema import listed


@click.command("inspect")
@model_argument
@json_option
def command(model: str, as_json: bool) -> None:
    """Show the columns, classes and members of MODEL, a .elm or .onnx file."""

    predictor = Predictor(model)
    document, schema, size = predictor.document, predictor.schema, os.path.getsize(model)
    precision, training = predictor.description.precision, predictor.description.training
    if as_json:
        print_json({"path": model, "size": size} | {key: value for key, value in document.items() if key != "probes"})
        return
    say(f"{model}: {size_text(size)}, format version {document['format_version']}, {precision} weights.")
    say(f"{describe_target(schema, most=None)}.")
    if schema.window:
        say(describe_window(schema))
    if "method" in training and isinstance(training.get("rows"), int):
        say(f"Trained by the method {training['method']} on {training['rows']:,} {schema.noun}s.")
    if schema.classes:
        say(f"Probabilities are {'' if 'calibration' in document else 'not '}calibrated.")
    if schema.missing_markers:
        say(f"Also read as missing: {listed(schema.missing_markers)}.")
    say()
    print_columns(schema)
    say()
    print_members(document)
