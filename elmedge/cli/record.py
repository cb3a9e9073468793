"""`elmedge record`."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from elmedge.cli.console import note, print_json, say, visible, warn
from elmedge.cli.options import COUNT, json_option
from elmedge.recording.files import names_beside, new_capture
from elmedge.recording.monitor import Monitor, why_nothing
from elmedge.recording.ports import DEFAULT_BAUD, MICROPHONE, PATIENCE_SECONDS, open_source
from elmedge.recording.recorder import MICROPHONE_RATE, record_rows, record_sound
from elmedge_exporters.c.sketches import write_capture_sketch
from elmedge_runtime import DataError

_TICKS_BETWEEN_LINES = 25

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
    seconds = seconds or math.inf
    # Sound is cut by its count of samples, which may come a little late.
    wait = seconds + PATIENCE_SECONDS if as_wav else seconds
    with new_capture(output) as file, open_source(port, baud, MICROPHONE_RATE, wait) as source:
        monitor = Monitor(source, warn)
        note(f"Recording from {source.name}. Ctrl-C ends it.")
        with _status_line(monitor) as source.on_tick:
            try:
                record_sound(monitor, file, seconds) if as_wav else record_rows(monitor, file, names_beside(output))
            except OSError as error:
                source.failure = f"{output} takes no more: {error.strerror}."
    if not monitor.count:
        raise DataError(f"Nothing was recorded. {source.failure or why_nothing(source)}")
    monitor.check(at_end=True)
    if as_json:
        counts = {"samples": monitor.count, "events": monitor.events, "losses": source.losses}
        facts = {"path": str(output), "channels": monitor.channels, "rate": round(monitor.rate, 3) or None}
        print_json({**facts, **counts, "warnings": list(monitor.warnings.values())})
    else:
        say(f"Wrote {output}: {monitor.summary()}.")
    if source.failure:
        raise DataError(f"{source.failure} All that came before is kept in {output}.")


@contextmanager
def _status_line(monitor: Monitor) -> Iterator[Callable[[], None]]:
    """One line that is redrawn, if stderr is a terminal. Elsewhere a line now and then."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    ticks = itertools.count(1)

    def write() -> None:
        status = monitor.status()
        if monitor.count and next(ticks) % _TICKS_BETWEEN_LINES == 1:
            note(status)

    if sys.stderr.isatty():
        with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
            yield lambda: live.update(Text(visible(monitor.status())), refresh=True)
    else:
        yield write
