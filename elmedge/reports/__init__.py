"""Results as text, tables, charts and pages."""

from collections.abc import Collection, Sequence
from typing import NamedTuple


class Listing(NamedTuple):
    """A table of text, which the terminal and a page both show."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Collection[int]
    """The columns that hold numbers."""
