"""What the user may say about a file, where its contents leave room for doubt."""

from dataclasses import dataclass
from typing import Literal

ExportPart = Literal["training", "testing"]
NAME_PARTS = ("file", "folder", "prefix")


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a matter to the reader."""

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header_rows: int | None = None
    no_header: bool = False
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    chunk_rows: int | None = None
    skip_bad_rows: bool = False
    label_from: str | None = None
    """One of NAME_PARTS, or the path of a table of files and their labels."""
    day_first: bool | None = None
    part: ExportPart = "training"
    """Which part of an Edge Impulse export is read. The command sets it."""

    def block_rows(self, width: int) -> int:
        """The rows to read at a time from a table of `width` columns."""
        return self.chunk_rows or max(64, min(1 << 16, 1_000_000 // max(width, 1)))
