"""`python -m elmedge_runtime predict|verify|bench`: the commands for a device, on the standard library."""

from __future__ import annotations

import argparse
import csv
import io
import json
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import cast

from elmedge_runtime.errors import DataError, ModelFileError
from elmedge_runtime.input.lines import LONGEST_CELL, LineReader
from elmedge_runtime.input.logs import takes_as_sound
from elmedge_runtime.input.sound import sound_windows
from elmedge_runtime.model.schema import Windowing
from elmedge_runtime.serve.answering import answer_lines, answer_sound
from elmedge_runtime.serve.predictor import Predictor
from elmedge_runtime.serve.records import open_writer, refuse_overwrite
from elmedge_runtime.serve.selftest import self_test
from elmedge_runtime.serve.terminal import discard, open_closed_streams, print_line
from elmedge_runtime.serve.timing import time_model


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0 done, 1 bad data or a failed check, 2 bad usage."""
    args = _parse(sys.argv[1:] if argv is None else argv)
    open_closed_streams()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _warn(str(message))
            status: int = args.run(args)
        return status
    except BrokenPipeError:  # The reader of the predictions has gone.
        discard(sys.stdout)
    except (DataError, ModelFileError) as error:
        _tell(f"Error: {error}")
    except UnicodeError as error:
        _tell(f"Error: The data is not in the encoding given ({error}). Correct --encoding.")
    except OSError as error:
        _tell(f"Error: {error.filename or 'Input or output failed'}: {error.strerror}.")
    except KeyboardInterrupt:
        return 130
    return 1


def _predict(args: argparse.Namespace) -> int:
    if args.output:
        refuse_overwrite(args.output, [args.model, args.data])
    if args.events and (args.keep or args.explain):
        raise DataError("--keep and --explain are for each answer, and cannot go with --events. Leave them out.")
    predictor = Predictor(
        args.model,
        min_confidence=None if args.events else args.min_confidence,
        threads=args.threads,
        explain=args.explain,
        ignore_checksum=args.ignore_checksum,
    )
    stream = args.data == "-" or not os.path.isfile(args.data)
    skip = args.bad_rows == "skip" if args.bad_rows else stream
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    source = sys.stdin.fileno() if args.data == "-" else args.data
    finder = predictor.event_finder(args.min_confidence) if args.events else None
    schema, output = predictor.schema, (args.output or "").lower()
    keep = ["row", *args.keep] if schema.window else args.keep
    with open(source, encoding=args.encoding, errors="surrogateescape", newline="") as text:
        lines, errors, messages = None, 0, list[str]()
        if not takes_as_sound(schema, samples := cast("io.BufferedReader", text.buffer)):
            lines = LineReader(text, schema, args.keep, _warn, args.format, not args.no_header, stream, skip)
        elif args.keep or args.format or args.no_header:
            raise DataError("--keep, --format and --no-header are for text, and this is sound. Leave them out.")
        as_json = args.json or (lines.is_json and not output.endswith(".csv") if lines else output.endswith(".jsonl"))
        with open_writer(args.output, predictor, keep, as_json, finder, args.data) as writer:
            if lines:
                errors, messages = answer_lines(predictor, lines, writer, stream, skip)
            else:
                for ends, windows in sound_windows(samples, cast(Windowing, schema.window), stream, _warn):
                    answer_sound(predictor, writer, ends, ends, windows)
    if writer.warned:
        _warn(f"{schema.noun.capitalize()}s with a warning: {writer.warned:,}. The first: {writer.first_warning}.")
    for message in messages:
        _warn(message)
    return int(errors > 0 and args.bad_rows != "skip")


def _verify(args: argparse.Namespace) -> int:
    result = self_test(Predictor(args.model, threads=args.threads, ignore_checksum=True), args.ignore_checksum)
    print_line(json.dumps(asdict(result)) if args.json else str(result), sys.stdout, needed=True)
    return int(not result.passed)


def _bench(args: argparse.Namespace) -> int:
    timing = time_model(args.model, args.seconds, args.threads, args.ignore_checksum)
    print_line(json.dumps(asdict(timing)) if args.json else str(timing), sys.stdout, needed=True)
    return 0


def _tell(message: str) -> None:
    print_line(message, sys.stderr)


def _warn(message: str) -> None:
    _tell(f"Warning: {message}")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding; try utf-8, utf-16 or cp1252") from None
    return name


def _column(name: str) -> str:
    """An ASCII locale hands over a name's UTF-8 as undecoded bytes."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m elmedge_runtime", description="Run an elmedge model.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run, summary in (
        ("predict", _predict, "answer CSV, JSON Lines, a board's serial output or sound, from a file or a pipe"),
        ("verify", _verify, "check the file's checksum, and replay its probe rows"),
        ("bench", _bench, "measure load time, latency, throughput and memory"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("model", metavar="MODEL", help="a .onnx or .elm file")
        command.add_argument("--json", action="store_true", help="write JSON")
        command.add_argument("--threads", type=int, default=1, metavar="N", help="for onnxruntime (default: 1)")
        command.add_argument("--ignore-checksum", action="store_true", help="for a file that another tool rewrote")
        command.set_defaults(run=run)
    predict, bench = commands.choices["predict"], commands.choices["bench"]
    predict.add_argument("data", metavar="DATA", nargs="?", default="-", help="default: standard input")
    predict.add_argument("-o", "--output", metavar="FILE", help="write here, whole or not at all")
    predict.add_argument(
        "--keep", type=_column, action="append", default=[], metavar="COL", help="copy this column to the output"
    )
    predict.add_argument("--events", action="store_true", help="write one row for each event or alarm")
    predict.add_argument(
        "--min-confidence", type=float, metavar="X", help="abstain below this probability; or the events' threshold"
    )
    predict.add_argument("--explain", action="store_true", help="name the columns that moved each answer most")
    predict.add_argument("--format", choices=["csv", "jsonl"], help="of DATA (default: as its first line shows)")
    predict.add_argument("--no-header", action="store_true", help="the CSV holds just the model's columns, in order")
    predict.add_argument(
        "--bad-rows", choices=["stop", "skip"], help="default: stop a file; go on in a pipe, and exit 1"
    )
    predict.add_argument("--encoding", type=_encoding, default="utf-8-sig", help="default: UTF-8")
    bench.add_argument("--seconds", type=float, default=2.0, metavar="S", help="how long to measure (default: 2)")
    if argv and argv[0] == "predict":
        # Only this way does argparse find an optional DATA after an option.
        return predict.parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


if __name__ == "__main__":
    sys.exit(main())
