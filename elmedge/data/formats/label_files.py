"""Audacity's label files, which lie beside a recording: a start, an end and a label on each line."""

import re
from pathlib import Path
from typing import NamedTuple

from elmedge_runtime.errors import DataError

_LABEL = re.compile(r"([0-9]+(?:[.,][0-9]+)?)\t([0-9]+(?:[.,][0-9]+)?)(?:\t([^\t]*))?")
_MOST_BYTES = 1 << 24


class TimedLabel(NamedTuple):
    start: float
    stop: float
    """Both in seconds."""
    label: str


def label_file_of(recording: str) -> Path | None:
    """The .txt of the same name, if it begins as labels do."""
    path = Path(recording).with_name(f"{Path(recording.removesuffix('.gz')).stem}.txt")
    if path == Path(recording) or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return None
    lines = _lines(path)
    return path if lines and (found := _LABEL.fullmatch(lines[0][1])) and _label(found)[0] <= _label(found)[1] else None


def read_labels(path: Path, name: str) -> tuple[TimedLabel, ...]:
    labels = []
    for number, line in _lines(path):
        found = _LABEL.fullmatch(line)
        if not found or (label := _label(found)).stop <= label.start or "\ufffd" in line:
            raise DataError(
                f"{name}, line {number}: a label needs a start, a later end and a name, parted by tabs, in UTF-8. In "
                "Audacity, select a stretch before you add its label."
            )
        labels.append(label)
    return tuple(labels)


def _lines(path: Path) -> list[tuple[int, str]]:
    """Without those that give a label's frequencies."""
    lines = enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1)
    return [(number, line.strip()) for number, line in lines if line.strip() and not line.startswith("\\")]


def _label(found: re.Match[str]) -> TimedLabel:
    return TimedLabel(float(found[1].replace(",", ".")), float(found[2].replace(",", ".")), (found[3] or "").strip())
