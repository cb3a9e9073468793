"""What commands print. Results go to stdout, and all else to stderr. No text is read as markup.

rich is imported where it is used, since it would add 0.1 s to every command.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from elmedge.reports import Listing
from elmedge_runtime.serve.terminal import print_line


def decoded(text: str) -> str:
    """Text from the command line, whose UTF-8 an ASCII locale hands over as undecoded bytes."""
    return re.sub("[\udc80-\udcff]+", lambda match: os.fsencode(match[0]).decode(errors="replace"), text)


def visible(text: object) -> str:
    """The text with its control characters spelt out, since a terminal would obey them."""
    return "".join(repr(c)[1:-1] if c < " " or "\x7f" <= c <= "\x9f" else c for c in decoded(str(text)))


def _print_result(text: str) -> None:
    """For a command that writes a file, the exit status says whether it did, whatever becomes of standard output."""
    context = click.get_current_context(silent=True)
    writes_file = context is not None and any(context.params.get(name) for name in ("output", "report"))
    print_line(text, sys.stdout, needed=not writes_file)


def say(line: str = "") -> None:
    _print_result(visible(line))


def note(*messages: str) -> None:
    for message in messages:
        print_line(visible(message), sys.stderr)


def warn(*messages: str) -> None:
    note(*(f"Warning: {message}" for message in messages))


def print_json(document: object) -> None:
    _print_result(json.dumps(document, indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[int] = ()) -> None:
    """The columns at the positions in `right` are aligned as numbers."""

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for i, title in enumerate(header):
        table.add_column(Text(visible(title)), justify="right" if i in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(visible(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as capture:
        console.print(table)
    _print_result("\n".join(line.rstrip() for line in capture.get().splitlines()))


def show(*lines: str | Listing) -> None:
    for line in lines:
        if isinstance(line, str):
            say(line)
        else:
            print_table(*line)


@contextmanager
def progress_bar(shown: bool = True, every: float = 30.0) -> Iterator[Callable[[str, float], None]]:
    """A Progress that draws a bar, if stderr is a terminal. Print results only after it has closed.

    Elsewhere it writes a line as a new step begins, with at least `every` seconds between them.
    """
    if not (shown and sys.stderr.isatty()):
        last, said = time.monotonic(), ""

        def write(step: str, share: float) -> None:
            nonlocal last, said
            step = step.partition(":")[0]
            if shown and step not in (said, "done") and time.monotonic() - last >= every:
                last, said = time.monotonic(), step
                note(f"{step[:1].upper()}{step[1:]}...")

        yield write
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1.0)
        # A bar that is full stops its clock, and a later pass would not start it again.
        yield lambda step, share: bar.update(task, description=step[:1].upper() + step[1:], completed=min(share, 0.999))
