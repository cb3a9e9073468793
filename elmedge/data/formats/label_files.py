"""Audacity's label files, which lie beside a recording: a start, an end and a label on each line."""

import re
from pathlib import Path
from typing import NamedTuple

from elmedge_runtime.errors import DataError

_SECONDS = r'"?([0-9]+(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]{1,2})?)"? *'
_LABEL = re.compile(rf'{_SECONDS}\t *{_SECONDS}(?:\t"?([^\t\ufffd]*?)"?)?')
_MOST_BYTES = 1 << 24


class TimedLabel(NamedTuple):
    start: float
    stop: float
    """Both in seconds."""
    label: str


def label_file_of(recording: str) -> Path | None:
    """The .txt of the same name, if most of its lines are labels."""
    stem = Path(recording.removesuffix(".gz"))
    for path in (stem.parent / f"{stem.stem}{suffix}" for suffix in (".txt", ".TXT")):
        if path.suffix.lower() != stem.suffix.lower() and path.is_file() and path.stat().st_size <= _MOST_BYTES:
            labels = list(_labels(path).values())
            return path if 2 * labels.count(None) <= len(labels) > labels.count(None) else None
    return None


def read_labels(path: Path, name: str) -> list[TimedLabel]:
    labels = _labels(path)
    for number, label in labels.items():
        if not label or label.start == label.stop:
            raise DataError(
                f"{name}, line {number}: a label needs a start, a later end and a name, parted by tabs, in UTF-8. In "
                "Audacity, select a stretch before you add its label."
            )
    return list(filter(None, labels.values()))


def _labels(path: Path) -> dict[int, TimedLabel | None]:
    """By line, with None for one that is no label. Lines that give a label's frequencies are passed over."""
    lines = enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1)
    return {number: _label(line.strip()) for number, line in lines if line.strip() and not line.startswith("\\")}


def _label(line: str) -> TimedLabel | None:
    if not (found := _LABEL.fullmatch(line)):
        return None
    start, stop = (float(seconds.replace(",", ".")) for seconds in found.group(1, 2))
    return TimedLabel(start, stop, (found[3] or "").strip()) if start <= stop else None
