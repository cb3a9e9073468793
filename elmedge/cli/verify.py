"""`elmedge verify`."""

from contextlib import nullcontext
from dataclasses import asdict

import click

from elmedge.board.link import GREETING_SECONDS, Link
from elmedge.board.replay import BoardReport, replay
from elmedge.cli.console import note, print_json, progress_bar, say, warn
from elmedge.cli.export import describe_parity
from elmedge.cli.options import checksum_option, json_option, model_argument, threads_option
from elmedge.cli.reading import open_for_model
from elmedge.cli.reading_options import reading_options
from elmedge.cli.record import baud_option
from elmedge.data.formats.options import ReadOptions
from elmedge.privacy import without_unused_values
from elmedge.recording.ports import open_port
from elmedge_exporters.parity import Parity, measure_parity, total_parity
from elmedge_exporters.rounding import round_weights
from elmedge_runtime import Predictor
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.schema import Schema
from elmedge_runtime.serve.predictions import outputs_of
from elmedge_runtime.serve.selftest import self_test

_SYNTHETIC_ROWS, _ANSWERS_AT_ONCE = 1_000, 64


@click.command("verify")
@model_argument
@click.argument("data", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--against", type=click.Path(), metavar="FILE", help="The .elm file that MODEL was exported from.")
@click.option("--board", metavar="PORT", help="Compare with a board that runs the exported example Replay, on DATA.")
@baud_option
@threads_option
@checksum_option
@reading_options
@json_option
def command(
    model: str,
    data: tuple[str, ...],
    against: str | None,
    board: str | None,
    baud: int,
    threads: int,
    ignore_checksum: bool,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Check the checksum of MODEL, and replay the probe rows inside it.

    With --against, also compare MODEL with that model: on the rows of DATA, or else on synthetic rows.
    With --board, compare MODEL with the C on a board instead, and time it there.
    """
    if board:
        if against or not data:
            raise click.UsageError("--board takes the .elm file and a recording, and no --against: MODEL.elm DATA.")
        return _verify_board(model, data, reading, board, baud, as_json)
    if data and not against:
        raise click.UsageError("DATA is for comparing two models. Add --against or --board, or leave DATA out.")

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


def _verify_board(path: str, data: tuple[str, ...], reading: ReadOptions, board: str, baud: int, as_json: bool) -> None:
    model = without_unused_values(load_model(path))
    with (
        progress_bar() as progress,
        open_for_model(data, reading, model.schema, progress) as bound,
        open_port(board, baud) as port,
    ):
        port.write_timeout = GREETING_SECONDS
        batches = ((part.batch.features, part.spans.fresh) for part in bound.batches(_ANSWERS_AT_ONCE))
        report = replay(model, Link(port), batches)
    if as_json:
        print_json(asdict(report) | {"passed": report.passed})
    else:
        _print_board_report(report, model.schema)
    if not report.passed:
        raise click.exceptions.Exit(1)


def _print_board_report(report: BoardReport, schema: Schema) -> None:
    verdict = "FAILED" if report.self_test_failures else "passed"
    say(f"The board has this model's weights ({report.weights_id}), and its self-test {verdict}.")
    say(f"Parity {'holds' if report.parity.passed else 'FAILED'}: {describe_parity(report.parity, schema)}.")
    if report.events is not None:
        outcome = f"{report.different_events:,} DIFFER" if report.different_events else "the same"
        say(f"Events: {report.events:,} in Python, and on the board {outcome}.")
    share = f" That is {report.processor_share:.1%} of the processor." if report.processor_share is not None else ""
    say(f"An answer takes {report.median_ms:,.2f} ms, and at most {report.longest_ms:,.2f}.{share}")
    say(f"The deepest stack was {'at least ' if report.stack_overran else ''}{report.stack_bytes:,} bytes.")
    if (report.processor_share or 0) > 1:
        warn("The board cannot keep up with the samples. Train with a lower --max-instructions, or a longer --stride.")
    if report.repeated_requests:
        note(f"{report.repeated_requests:,} requests were sent again, since bytes were lost or the board was busy.")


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
    return total_parity(parities), total_parity(roundings) if roundings else None
