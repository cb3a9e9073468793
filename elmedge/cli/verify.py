"""`elmedge verify`."""

from collections.abc import Iterable
from dataclasses import asdict

import click

from elmedge.cli.console import print_json, say
from elmedge.cli.export import describe_parity
from elmedge.cli.options import json_option, model_argument, reading_options, threads_option
from elmedge.cli.reading import open_for_model
from elmedge.data.formats.options import ReadOptions
from elmedge_exporters.parity import Parity, measure_parity
from elmedge_exporters.rounding import round_weights
from elmedge_runtime import Predictor
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.model import Model
from elmedge_runtime.serve.predictor import outputs_of
from elmedge_runtime.serve.selftest import self_test

_SYNTHETIC_ROWS = 1_000


@click.command("verify")
@model_argument
@click.argument("data", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--against", type=click.Path(), metavar="FILE", help="The .elm file that MODEL was exported from.")
@threads_option
@reading_options
@json_option
def command(
    model: str, data: tuple[str, ...], against: str | None, threads: int, reading: ReadOptions, as_json: bool
) -> None:
    """Check the checksum of MODEL, and replay the probe rows inside it.

    With --against, also compare MODEL with that model: on the rows of DATA, or else on synthetic rows.
    """
    if data and not against:
        raise click.UsageError("DATA is for comparing two models. Add --against model.elm, or leave DATA out.")

    predictor = Predictor(model, threads=threads)
    probes = self_test(predictor)
    parity = _compare(predictor, model, against, data, reading) if against else None
    passed = probes.passed and (parity is None or parity.passed)
    if as_json:
        print_json(asdict(probes) | {"passed": passed, "parity": parity and asdict(parity)})
    else:
        say(str(probes))
        if parity:
            verdict, advice = ("holds", "") if parity.passed else ("FAILED", " Is this the model that was exported?")
            say(f"Parity with {against} {verdict}: {describe_parity(parity, predictor.schema)}.{advice}")
    if not passed:
        raise click.exceptions.Exit(1)


def _compare(predictor: Predictor, path: str, against: str, data: tuple[str, ...], reading: ReadOptions) -> Parity:

    reference, schema = load_model(against), predictor.schema
    ports = [([(c.name, c.categories) for c in s.columns], s.targets, s.classes) for s in (schema, reference.schema)]
    if ports[0] != ports[1]:
        raise DataError(f"{path} was not exported from {against}: their columns, categories or classes differ.")
    if predictor.model is None:  # An export, which is held to the model with its rounded weights.
        reference = round_weights(reference, predictor.description.precision)
    if not data:
        return _parity(predictor, reference, [reference.synthetic(_SYNTHETIC_ROWS)])
    with open_for_model(data, reading, schema) as bound:
        parity = _parity(predictor, reference, bound.features())
        if not parity.rows:
            raise DataError(f"{bound.table.name} has no rows to compare the models on.")
    return parity


def _parity(predictor: Predictor, reference: Model, blocks: Iterable[Floats]) -> Parity:

    parts = [measure_parity(reference, rows, outputs_of(predictor.run_features(rows))) for rows in filter(len, blocks)]
    return Parity(
        sum(part.rows for part in parts),
        max((part.max_error for part in parts), default=0.0),
        sum(part.label_mismatches for part in parts),
        sum(part.exempt_rows for part in parts),
    )
