"""`elmedge inspect`."""

import os

import click

from elmedge.cli.console import print_json, say, show
from elmedge.cli.options import checksum_option, json_option, model_argument
from elmedge.cli.summary import print_columns, print_members
from elmedge.reports.rules import rule_listing
from elmedge.reports.wording import describe_target, describe_window, member_shapley, size_text
from elmedge_runtime import Predictor
from elmedge_runtime.model.schema import listed


@click.command("inspect")
@model_argument
@checksum_option
@json_option
def command(model: str, ignore_checksum: bool, as_json: bool) -> None:
    """Show the columns, classes, members and strongest rules of MODEL, a .elm or .onnx file."""

    predictor = Predictor(model, ignore_checksum=ignore_checksum)
    document, schema, size = predictor.document, predictor.schema, os.path.getsize(model)
    precision, training = predictor.description.precision, predictor.description.training
    if as_json:
        stated = {key: value for key, value in document.items() if key != "probes"}
        print_json({"path": model, "size": size, **stated, "shapley": member_shapley(document)})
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
    if rules := rule_listing(document, schema):
        show("", "The strongest rules, and the training rows that meet each:", rules)
    elif "rules" not in training and any(member.get("layer") == "rules" for member in document["members"]):
        say("To see the strongest rules, inspect the .elm file.")
