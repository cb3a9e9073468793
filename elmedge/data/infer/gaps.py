"""What a pass over a table left out or read as missing, counted so that the user hears of all of it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import count_texts, trimmed
from elmedge_runtime.model.schema import NUMBER_PATTERN, quoted

_MOST_PLACES, _LEAST_ABOVE = 5, 50
_PASSED_OVER = {
    "header": "Passed over {count} repeated header{s}, as after a restart: {places}.",
    "nul": "Passed over {count} line{s} of NUL bytes, as after a power cut: {places}.",
    "cut": "Skipped {count} last line{s} cut short, as by a power cut: {places}.",
    "bad": "Skipped {count} bad row{s}: {places}. In the first, {reason}",
    "doubt": "The file stops with no line end ({places}), and {reason}",
}


@dataclass(frozen=True)
class Gaps:
    blank: int = 0
    unlabelled: int = 0
    marked: Counter[str] = field(default_factory=Counter)
    """For each column, the cells that say they are missing."""
    lines: Counter[str] = field(default_factory=Counter)
    """For each cause, the lines that gave no row."""
    examples: Mapping[str, list[tuple[str, str, str]]] = field(default_factory=dict)
    """The file, line and reason of the first few of those."""

    @classmethod
    def of(cls, block: Block) -> Self:
        """What the reader passed over in a block."""
        found = [*block.skipped, *_doubts(block)]
        examples: dict[str, list[tuple[str, str, str]]] = {}
        for line, cause, reason in found:
            examples.setdefault(cause, []).append((block.origin.name, f"{block.origin.unit} {line}", reason))
        return cls() + cls(block.blank_rows, lines=Counter(cause for _, cause, _ in found), examples=examples)

    def __add__(self, other: Self) -> Self:
        examples = {
            cause: [*self.examples.get(cause, ()), *other.examples.get(cause, ())][:_MOST_PLACES]
            for cause in {*self.examples, *other.examples}
        }
        rows = self.blank + other.blank, self.unlabelled + other.unlabelled
        return type(self)(*rows, self.marked + other.marked, self.lines + other.lines, examples)

    def warnings(self) -> list[str]:
        warnings = [f"Passed over {counted(self.blank, 'empty row')}."] * bool(self.blank)
        for cause, message in _PASSED_OVER.items():
            if count := self.lines[cause]:
                files, lines, reasons = zip(*self.examples[cause], strict=True)
                places = [
                    line if file in files[:i] else f"{file}, {line}"
                    for i, (file, line) in enumerate(zip(files, lines, strict=True))
                ]
                where = ", ".join(places) + " and more" * (count > len(places))
                warnings.append(
                    message.format(count=f"{count:,}", s="s" * (count > 1), places=where, reason=reasons[0])
                )
        if self.unlabelled:
            warnings.append(f"Dropped {counted(self.unlabelled, 'row')} with no target.")
        if counts := count_by_column(self.marked):
            warnings.append(
                f"Cells with a marker such as n/a, ? or 9.9E+37 (a meter's overload) count as missing: {counts}."
            )
        return warnings


def _doubts(block: Block) -> list[tuple[int, str, str]]:
    """A last cell that starts a word above it, or a number shorter than all above it.

    Many sound files have no last line end, so the row stays.
    """
    if not block.unended or not len(block):
        return []
    cells = trimmed(block.cells.columns[-1])
    last, others = cells[-1].as_py(), count_texts(cells[:-1])
    if not last or last in others:
        return []
    if re.fullmatch(NUMBER_PATTERN, last):
        shortest = others.total() >= _LEAST_ABOVE and all(len(last) < len(text) for text in others)
        whole = "a number" if shortest else None
    else:
        whole = next((quoted(text) for text, count in others.items() if count > 1 and text.startswith(last)), None)
    if whole is None:
        return []
    return [(int(block.lines[-1]), "doubt", f"{quoted(last)} may be {whole} cut short. If so, remove that line.")]


def count_by_column(counts: Mapping[str, int]) -> str:
    phrases = [f"{count:,} in {name!r}" for name, count in counts.items() if count]
    return ", ".join(phrases[:10]) + f" and more in {counted(len(phrases) - 10, 'other column')}" * (len(phrases) > 10)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
