"""`elmedge inspect`."""

import os

import click

from elmedge.cli.console import print_json, say
from elmedge.cli.options import json_option, model_argument


@click.command("inspect")
@model_argument
@json_option
def command(model: str, as_json: bool) -> None:
    """Show the columns, classes and members of MODEL, a .elm or .onnx file."""
    from elmedge.cli.summary import describe_target, print_columns, print_members, size_text
    from elmedge_runtime import Predictor
    from elmedge_runtime.errors import ModelFileError
    from elmedge_runtime.files.document import read_fusion, read_precision, read_training
    from elmedge_runtime.model.schema import listed

    predictor = Predictor(model)
    document, schema, size = predictor.document, predictor.schema, os.path.getsize(model)
    try:  # Running an ONNX file needs none of these, so loading it has not checked them.
        read_fusion(document, schema, len(document["members"]))
        precision, training = read_precision(document), read_training(document)
    except ModelFileError as error:
        raise ModelFileError(f"Cannot describe {model}: {error}.") from None
    if as_json:
        print_json({"path": model, "size": size} | {key: value for key, value in document.items() if key != "probes"})
        return
    say(f"{model}: {size_text(size)}, format version {document['format_version']}, {precision} weights.")
    say(f"{describe_target(schema, most=None)}.")
    if "method" in training and isinstance(training.get("rows"), int):
        say(f"Trained by the method {training['method']} on {training['rows']:,} rows.")
    if schema.task == "classification":
        say(f"Probabilities are {'' if 'calibration' in document else 'not '}calibrated.")
    if schema.missing_markers:
        say(f"Also read as missing: {listed(schema.missing_markers)}.")
    say()
    print_columns(schema)
    say()
    print_members(document)
