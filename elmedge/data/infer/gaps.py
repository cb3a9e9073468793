"""What a pass over a table left out or read as missing, counted so that the user hears of all of it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from elmedge.data.formats.block import Block

_MOST_PLACES = 5
_PASSED_OVER = {
    "header": "Passed over {count} repeated header{s}, as after a restart: {places}.",
    "nul": "Passed over {count} line{s} of NUL bytes, as after a power cut: {places}.",
    "cut": "Skipped {count} last line{s} cut short, as by a power cut: {places}.",
    "bad": "Skipped {count} bad row{s}: {places}. In the first, {reason}",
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
        found = [skip for skip in block.skipped if skip.cause in _PASSED_OVER]
        examples: dict[str, list[tuple[str, str, str]]] = {}
        for line, cause, reason in found:
            examples.setdefault(cause, []).append((block.origin.name, block.origin.place(line), reason))
        return cls() + cls(len(block.blank_lines), lines=Counter(cause for _, cause, _ in found), examples=examples)

    def __add__(self, other: Self) -> Self:
        examples = {
            cause: [*self.examples.get(cause, ()), *other.examples.get(cause, ())][:_MOST_PLACES]
            for cause in {*self.examples, *other.examples}
        }
        rows = self.blank + other.blank, self.unlabelled + other.unlabelled
        return type(self)(*rows, self.marked + other.marked, self.lines + other.lines, examples)

    def warnings(self) -> list[str]:
        warnings = [f"Passed over {counted(self.blank, 'empty row')}."] if self.blank else []
        for cause, message in _PASSED_OVER.items():
            if count := self.lines[cause]:
                files, lines, reasons = zip(*self.examples[cause], strict=True)
                places = [
                    line if file in files[:i] else f"{file}, {line}"
                    for i, (file, line) in enumerate(zip(files, lines, strict=True))
                ]
                where = ", ".join(places) + (" and more" if count > len(places) else "")
                warnings.append(
                    message.format(count=f"{count:,}", s="s" if count > 1 else "", places=where, reason=reasons[0])
                )
        if self.unlabelled:
            warnings.append(f"Dropped {counted(self.unlabelled, 'row')} with no target.")
        if counts := count_by_column(self.marked):
            warnings.append(
                f"Cells with a marker such as n/a, ? or 9.9E+37 (a meter's overload) count as missing: {counts}."
            )
        return warnings


def count_by_column(counts: Mapping[str, int]) -> str:
    phrases = [f"{count:,} in {name!r}" for name, count in counts.items() if count]
    more = f" and more in {counted(len(phrases) - 10, 'other column')}" if len(phrases) > 10 else ""
    return ", ".join(phrases[:10]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
