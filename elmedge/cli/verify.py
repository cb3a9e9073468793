"""`elmedge verify`."""

from contextlib import nullcontext
from dataclasses import asdict

import click

from elmedge.cli.console import print_json, say
from elmedge.cli.export import describe_parity
from elmedge.cli.options import checksum_option, json_option, model_argument, threads_option
from elmedge.cli.reading import open_for_model
from elmedge.cli.reading_options import reading_options
from elmedge.data.formats.options import ReadOptions
from elmedge.privacy import without_unused_values
from elmedge_exporters.parity import Parity, measure_parity
from elmedge_exporters.rounding import round_weights
from elmedge_runtime import Predictor
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.serve.predictions import outputs_of
from elmedge_runtime.serve.selftest import self_test

_SYNTHETIC_ROWS = 1_000


@click.command("verify")
@model_argument
@click.argument("data", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--against", type=click.Path(), metavar="FILE", help="The .elm file that MODEL was exported from.")
@threads_option
@checksum_option
@reading_options
@json_option
def command(
    model: str,
    data: tuple[str, ...],
    against: str | None,
    threads: int,
    ignore_checksum: bool,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Check the checksum of MODEL, and replay the probe rows inside it.

    With --against, also compare MODEL with that model: on the rows of DATA, or else on synthetic rows.
    """
    if data and not against:
        raise click.UsageError("DATA is for comparing two models. Add --against model.elm, or leave DATA out.")

    predictor = Predictor(model, threads=threads, ignore_checksum=True)
    probes = self_test(predictor, ignore_checksum)
    parity, rounding = _compare(predictor, model, against, data, reading) if against else (None, None)
    passed = probes.passed and (parity is None or parity.passed)
    if as_json:
        print_json(
            asdict(probes)
            | {"passed": passed, "parity": parity and asdict(parity), "rounding": rounding and asdict(rounding)}
        )
    else:
        say(str(probes))
        if parity:
            verdict, advice = ("holds", "") if parity.passed else ("FAILED", " Is this the model that was exported?")
            rounded = f" rounded to {predictor.description.precision}" if rounding else ""
            say(f"Parity with {against}{rounded} {verdict}: {describe_parity(parity, predictor.schema)}.{advice}")
        if rounding:
            say(f"The rounding itself moved its answers: {describe_parity(rounding, predictor.schema)}.")
    if not passed:
        raise click.exceptions.Exit(1)


def _compare(
    predictor: Predictor, path: str, against: str, data: tuple[str, ...], reading: ReadOptions
) -> tuple[Parity, Parity | None]:
    """The parity, and how far the export's rounding moved the original, if the original is not so rounded itself."""
    original, schema = load_model(against), predictor.schema
    if any(column.unused for column in schema.columns):
        original = without_unused_values(original)
    ports = [([(c.name, c.categories) for c in s.columns], s.targets, s.classes) for s in (schema, original.schema)]
    if ports[0] != ports[1] or predictor.description.head.promises != original.head.promises:
        raise DataError(
            f"{path} was not exported from {against}: their columns, categories, classes or outputs differ."
        )
    # An export is held to the model with its rounded weights.
    precision = predictor.description.precision
    reference = original if predictor.model else round_weights(original, precision)
    parities, roundings = [], []
    with open_for_model(data, reading, schema) if data else nullcontext() as bound:
        for rows in filter(len, bound.features() if bound else [original.synthetic(_SYNTHETIC_ROWS)]):
            answers = predictor.run_features(rows)
            bounds = [side.reshape(len(rows), -1) for side in (answers.lower, answers.upper) if side is not None]
            labels = predictor.description.head.classify(outputs_of(answers))
            parities.append(measure_parity(reference, rows, outputs_of(answers), labels, bounds))
            if reference is not original and precision not in ("float32", original.precision):
                roundings.append(measure_parity(original, rows, reference(rows)))
        if bound and not parities:
            raise DataError(f"{bound.table.name} has no rows to compare the models on.")
    return _total(parities), _total(roundings) if roundings else None


def _total(parts: list[Parity]) -> Parity:
    return Parity(
        sum(part.rows for part in parts),
        max(part.max_error for part in parts),
        sum(part.label_mismatches for part in parts),
        sum(part.exempt_rows for part in parts),
    )
