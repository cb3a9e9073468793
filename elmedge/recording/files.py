"""A capture on disk. It is a whole file after each write, so that no way of ending loses what came before."""

import csv
import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from elmedge_runtime.errors import DataError
from elmedge_runtime.serve.records import spreadsheet_text

CLOCK = "time_ms"
_WAV_HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")
_MOST_WAV_BYTES = 2**31 - 2**17


class CaptureFile:
    def __init__(self, file: io.FileIO) -> None:
        self._file, self.size = file, 0

    def add_rows(self, rows: Iterable[Sequence[str]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
        self._append(text.getvalue().encode(errors="backslashreplace"))

    def add_sound(self, samples: bytes, rate: int) -> None:
        """One channel of little-endian int16."""
        size = (self.size or _WAV_HEADER.size) + len(samples)
        if size > _MOST_WAV_BYTES:
            raise OSError(0, "a WAV file holds 2 GB at most")
        form = (b"fmt ", 16, 1, 1, rate, 2 * rate, 2, 16)
        header = _WAV_HEADER.pack(b"RIFF", size - 8, b"WAVE", *form, b"data", size - _WAV_HEADER.size)
        self._append(samples if self.size else header + samples)
        self._file.seek(0)
        self._file.write(header)

    def _append(self, content: bytes) -> None:
        """All of it, or on a full disk none of it."""
        self._file.seek(self.size)
        try:
            written = 0
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError:
            self._file.truncate(self.size)
            raise
        self.size += written


@contextmanager
def new_capture(path: Path) -> Iterator[CaptureFile]:
    """It replaces no file, and leaves none if nothing was written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = io.FileIO(path, "x")
    except FileExistsError:
        other = path.with_suffix(f".2{path.suffix}")
        raise DataError(f"{path} exists, and a capture is never replaced. Give a new name, such as {other}.") from None
    capture = CaptureFile(file)
    try:
        with file:
            yield capture
    finally:
        if not capture.size:
            path.unlink()


def names_beside(path: Path) -> list[str]:
    """The columns of the newest other capture in the folder."""
    others = [other for other in path.parent.glob("*.csv") if other.is_file() and other.stat().st_size]
    if not others:
        return []
    with max(others, key=lambda other: other.stat().st_mtime).open(encoding="utf-8-sig", errors="replace") as file:
        names = [name.strip() for name in next(csv.reader([file.readline(10_000)]))]
    named = all(name[:1].isalpha() for name in names) and len(set(names)) == len(names)
    return [name for name in names if name != CLOCK] if named else []
