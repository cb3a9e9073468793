"""`elmedge record`."""

import math
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from elmedge.cli.console import note, print_json, say, visible, warn
from elmedge.cli.options import COUNT, json_option
from elmedge.recording.files import names_beside, new_capture
from elmedge.recording.live import Writer, answer_live, frame_rate
from elmedge.recording.ports import DEFAULT_BAUD, MICROPHONE, Source, open_source
from elmedge.recording.recorder import MICROPHONE_RATE, Recorder, why_nothing
from elmedge_exporters.c.sketches import write_capture_sketch
from elmedge_runtime import DataError, Predictor

_SECONDS_BETWEEN_LINES = 5

baud_option = click.option(
    "--baud", type=COUNT, default=DEFAULT_BAUD, show_default=True, metavar="N", help="Of a serial port."
)


@click.command("record")
@click.argument("port", required=False, metavar="[PORT|microphone]")
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help="A new .csv or .wav file.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), metavar="N", help="[default: until Ctrl-C]")
@click.option(
    "--sketch",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write an Arduino sketch that sends a board's motion, or with `microphone` its sound.",
)
@baud_option
@json_option
def command(
    port: str | None, output: Path | None, seconds: float | None, sketch: Path | None, baud: int, as_json: bool
) -> None:
    """Record a board's rows as CSV, or sound from a board or this computer's microphone as WAV.

    With no PORT, it takes the only serial port that there is.
    """
    if sketch:
        if output or seconds or port not in (None, MICROPHONE):
            raise click.UsageError("--sketch only writes a sketch. Upload that, and then record with -o.")
        path = write_capture_sketch(sketch, sound=port == MICROPHONE)
        return print_json({"path": str(path)}) if as_json else say(f"Wrote {path}. Upload it, and then record with -o.")
    if output is None or output.suffix.lower() not in (".csv", ".wav"):
        raise click.UsageError("Give -o FILE.csv for a board's rows, or -o FILE.wav for sound.")
    as_wav = output.suffix.lower() == ".wav"
    if port == MICROPHONE and not as_wav:
        raise click.UsageError(f"The microphone gives sound. Give -o {output.with_suffix('.wav')}.")
    with new_capture(output) as file, open_source(port, baud, MICROPHONE_RATE) as source, _stopped_by_signals(source):
        recorder = Recorder(source, file, seconds or math.inf, warn)
        note(f"Recording from {source.name}. Ctrl-C ends it.")
        with _status_line() as show:
            source.on_tick = lambda: show(recorder.status())
            try:
                recorder.record_sound() if as_wav else recorder.record_rows(names_beside(output))
            except OSError as error:
                source.failure = f"{output} takes no more: {error.strerror}."
        if not recorder.meter.count:
            raise DataError(f"Nothing was recorded. {source.failure or why_nothing(source)}")
        facts, summary = {"path": str(output), **recorder.finish()}, recorder.summary()
    print_json(facts) if as_json else say(f"Wrote {output}: {summary}.")
    if source.failure:
        raise DataError(f"{source.failure} All that came before is kept in {output}.")


def predict_live(predictor: Predictor, port: str, baud: int, writer: Writer, keep: Sequence[str]) -> str:
    """`elmedge predict MODEL PORT`. Returns why the port ended, unless that was Ctrl-C."""
    rate = frame_rate(predictor.schema)
    if port == MICROPHONE and not rate:
        raise DataError("The microphone gives sound, and this model takes a board's rows. Name the board's port.")
    if rate and keep:
        raise click.UsageError("--keep is for columns, and sound has none.")
    with open_source(port, baud, rate) as source, _stopped_by_signals(source):
        note(f"Listening to {source.name}. Ctrl-C ends it.")
        answer_live(predictor, source, writer, keep, warn)
    return source.failure


@contextmanager
def _stopped_by_signals(source: Source) -> Iterator[None]:
    """Ctrl-C and `kill` end the source, so that all that has arrived is still used."""
    before = {number: signal.signal(number, lambda *_: source.stop()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """One line that is redrawn, if stderr is a terminal. Elsewhere a line now and then."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    due = time.monotonic() + 1

    def write(status: str) -> None:
        nonlocal due
        if status and time.monotonic() >= due:
            due += _SECONDS_BETWEEN_LINES
            note(status)

    if sys.stderr.isatty():
        with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
            yield lambda status: live.update(Text(visible(status)), refresh=True)
    else:
        yield write
