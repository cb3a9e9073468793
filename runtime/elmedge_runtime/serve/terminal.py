"""Printing that cannot change what a command does, or its exit status."""

from __future__ import annotations

import os
import sys
from typing import TextIO


def open_closed_streams() -> None:
    """Python has None for a stream that was closed before it began."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115


def print_line(text: str, stream: TextIO, needed: bool = False) -> None:
    """If the reader has gone, the rest is dropped. So it is on any other failure, unless the text is `needed`."""
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        discard(stream)
        if needed and not isinstance(error, BrokenPipeError):
            raise


def discard(stream: TextIO) -> None:
    """Send the rest nowhere. Python would otherwise fail again, with status 120, when it flushes at exit."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
