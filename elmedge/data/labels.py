"""Labels and groups from the names of files, label files, a table of files or an export's list, as more columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import abspath
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block, Origin, joined
from elmedge.data.formats.cells import trimmed
from elmedge.data.formats.label_files import read_labels
from elmedge.data.formats.options import NAME_PARTS, ReadOptions
from elmedge.data.formats.source import Declared, File, LabelSpan, Part, Source
from elmedge.data.formats.table import Table, open_table
from elmedge.data.infer.roles import resolve_names
from elmedge.data.logs.clock_columns import find_clocks
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Label, Schema, find_name, listed

LABEL, BACKGROUND = "label", "background"
FILE_GROUP = "group from the file's name"
# A point between digits is a decimal point if a unit or a word follows the number, as in 1.5hp.
_LABEL_IN_NAME = re.compile(r"(?:[^.]|(?<=[0-9])\.(?=[0-9]+[ _-]?(?:[^\W\d_]+|%)(?![^\W_])))*")
_PREFIX = re.compile(r"[^-_.]*")
NAMES_REST = re.compile(r"(?i)(?<![a-z])(?:silence|silent|quiet|idle|rest|still|room|background)(?![a-z])")
_NAMES_A_FOLD = re.compile(r"(?i)(?:fold|split|part)[-_ ]?[0-9]+|train(?:ing)?|test(?:ing)?|val(?:id|idation)?|dev")
_NAMES_A_SPEAKER = re.compile(r"(?i)(?:speaker|spk|actor|subject|person|user|[sp])[-_ ]?[0-9]+|[0-9a-f]{8}")
_MANY_CLASSES = 20
_NUMBER_THEN_NUMBER = re.compile(r"((?:[^.]*[^.\w]|[^.]*_)?[0-9]+)\.([0-9]+)(?:\.|$)")


def with_labels(table: Table, column: str, background: Sequence[Label] = (), rate: float = 0.0) -> Table:
    """The table with a column of labels, if its files bring them or its options say where they are.

    What a label file leaves out is `background`. `rate` serves a log that does not show its own.
    """
    label_from, sources, files = table.options.label_from, [], []
    if label_from == "file":
        _refuse_merged_decimals([file for file in table.files if file.labels is None and not file.label_file])
    in_table = _read_label_table(label_from, column, table.files) if label_from not in (None, *NAME_PARTS) else None
    for file, source in zip(table.files, table.sources, strict=True):
        has_column = find_name(column, source.names) is not None
        if label_from and has_column:
            raise DataError(f"{file.name} has a column {column!r} already. Drop --label-from, or rename it.")
        if (label_from or file.exported or file.label_file) and not has_column:
            if file.label_file:
                file = replace(file, labels=_timed_spans(file, _rate(source, rate), rest_class(background)))
            elif in_table is not None:
                file = replace(file, labels=in_table[file.position])
            elif file.labels is None:
                file = replace(file, labels=(LabelSpan(_label_of(file, label_from)),))
            source = _LabelledSource.of(source, column, file.labels or ())
        sources.append(source)
        files.append(file)
    return replace(table, sources=tuple(sources), files=tuple(files))


def rest_class(background: Sequence[Label]) -> str:
    """The background class for what lies between events: one that is named for stillness, or else the first."""
    names = [str(label) for label in background]
    return next(filter(NAMES_REST.search, names), names[0] if names else BACKGROUND)


def with_background(schema: Schema, table: Table, given: Sequence[str]) -> Schema:
    """With the classes given as background, or else the one that `with_labels` made for label files."""
    made = BACKGROUND in schema.classes and any(file.label_file for file in table.files)
    return schema.with_background(given or ((BACKGROUND,) if made else ()))


def doubts_about_labels(table: Table) -> list[str]:
    """Says so if the labels that came from names look like something else than classes."""
    files = [file for file in table.files if file.labels and not file.label_file]
    labels = list({span.label: None for file in files for span in file.labels or ()})
    if table.options.label_from not in NAME_PARTS or len(labels) < 2:
        return []
    these = f"The labels ({listed(labels, 3)})"
    elsewhere = "If a table lists each file's class, give it to --label-from, and its column to --target."
    if all(map(_NAMES_A_FOLD.fullmatch, labels)):
        return [f"{these} look like folds. {elsewhere} If the names begin with it, give --label-from prefix."]
    if all(map(_NAMES_A_SPEAKER.fullmatch, labels)):
        return [f"{these} look like speakers. If so, give them to --group-from, and the classes to --label-from."]
    for part in ("folder", "prefix") if len(labels) == len(files) else ():
        classes = list({_label_in(file, part): None for file in files})
        if 1 < len(classes) <= len(files) / 2:
            return [f"Each file is a class of its own. --label-from {part} would give {listed(classes)}."]
    return [f"Each file is a class of its own. {elsewhere}"] if len(labels) == len(files) > _MANY_CLASSES else []


def _rate(source: Source, given: float) -> float:
    """As the file states or its clock shows, or else as given."""
    head = None if source.origin.rate else next(source.blocks(), None)
    clocks = find_clocks(head, source.names, None, ()) if head else []
    return source.origin.rate or next((clock.rate for clock in clocks if clock.rate), given)


def _timed_spans(file: File, rate: float, rest: str) -> tuple[LabelSpan, ...]:
    """A label with no text has the file's name."""
    assert file.label_file
    name = str(Path(file.name).with_name(file.label_file.name))
    if not rate:
        raise DataError(f"{name} gives times in seconds, and {file.name} has no clock. Train with its --rate.")
    spans = (
        LabelSpan(label or _label_of(file, "file"), round(start * rate), round(stop * rate))
        for start, stop, label in read_labels(file.label_file, name)
    )
    return (LabelSpan(rest), *spans)


def _read_label_table(path: str, column: str, files: Sequence[File]) -> list[tuple[LabelSpan, ...]]:
    """Each file's label, or none. The table names a file by the end of its path, with or without the suffix."""
    with open_table([path], ReadOptions(), [column]) as table:
        if not (blocks := list(table.blocks())):
            raise DataError(f"{path} has no rows. It needs one for each file, with its name and its label.")
    cells = joined(blocks).cells
    texts = {name: [str(cell or "") for cell in trimmed(cells[name]).to_pylist()] for name in cells.column_names}
    spellings = [list(_spellings(file)) for file in files]
    known = {spelling for of_file in spellings for spelling in of_file}
    paths = {name: [Path(text.replace("\\", "/")).as_posix() for text in texts[name]] for name in texts}
    key = max(paths, key=lambda name: len(known.intersection(paths[name])))
    if known.isdisjoint(paths[key]):
        raise DataError(f"No column of {path} names any of the files, such as {files[0].name}.")
    others = [name for name in texts if name != key]
    (column,) = others if column == LABEL and len(others) == 1 else resolve_names([column], others, "--target")
    labels: dict[str, str] = {}
    for name, label in zip(paths[key], texts[column], strict=True):
        if name in known and labels.setdefault(name, label) != label:
            raise DataError(f"{path} gives {name} two labels, {labels[name]!r} and {label!r}. Keep one.")
    return [tuple(LabelSpan(labels[name]) for name in names if name in labels)[:1] for names in spellings]


def with_groups(table: Table, pattern: re.Pattern[str]) -> Table:
    """The table with the column FILE_GROUP: the pattern's first group in each file's name, or else all its match."""
    sources = []
    for file, source in zip(table.files, table.sources, strict=True):
        found = pattern.search(Path(file.name).name) if file.named else None
        group = found[min(1, pattern.groups)] if found else None
        if not group:
            raise DataError(
                f"--group-from '{pattern.pattern}' finds no group in the name of {file.name}. It is matched against "
                "each file's name, without the folder. Change the pattern, or leave the file out."
            )
        sources.append(_LabelledSource.of(source, FILE_GROUP, (LabelSpan(_as_text(group)),)))
    return replace(table, sources=tuple(sources))


def _spellings(file: File) -> Iterator[str]:
    """The ends of its path, the longest first."""
    parts = Path(abspath(file.name)).parts
    for end in (Path(*parts[start:]) for start in range(len(parts))):
        yield from (end.as_posix(), end.with_suffix("").as_posix())


def _label_in(file: File, part: str | None) -> str:
    path = Path(abspath(file.name))
    in_name = (_PREFIX if part == "prefix" else _LABEL_IN_NAME).match(path.name)
    return path.parent.name if part == "folder" else in_name[0] if in_name else ""


def _label_of(file: File, part: str | None) -> str:
    if not (label := _label_in(file, part)) or not file.named:
        raise DataError(f"{file.name} has no name that --label-from could take a label from.")
    return _as_text(label)


def _as_text(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _refuse_merged_decimals(files: Sequence[File]) -> None:
    """3.1.csv and 3.2.csv are takes of class 3. 1.0.csv and 1.5.csv, which do not count up, may be two classes."""
    numbered = defaultdict[str, dict[int, str]](dict)
    for name in (Path(file.name).name for file in files):
        if found := _NUMBER_THEN_NUMBER.match(name):
            numbered[found[1]][int(found[2])] = name
    for label, names in numbered.items():
        if len(names) > 1 and not any(number + 1 in names for number in names):
            raise DataError(
                f"{listed(list(names.values()), 3)} may be takes of the class {label!r}, or classes with decimals in "
                "their names. Put a unit after each number, as in 1.5hp.csv, or number the takes 1, 2, 3; or give "
                "each class a folder, with --label-from folder."
            )


@dataclass(frozen=True)
class _LabelledPart:
    part: Part
    column: str
    spans: tuple[LabelSpan, ...]

    def blocks(self) -> Iterator[Block]:
        labels, before = pa.array([*(span.label for span in self.spans), None], pa.string()), 0
        for block in self.part.blocks():
            codes = np.full(len(block), len(self.spans))
            for code, span in enumerate(self.spans):
                codes[max(span.start - before, 0) : max(span.stop - before, 0)] = code
            yield replace(block, cells=block.cells.append_column(self.column, labels.take(codes)))
            before += len(block)


@dataclass(frozen=True)
class _LabelledSource(_LabelledPart):
    part: Source
    origin: Origin
    names: tuple[str, ...]
    notes: tuple[str, ...]
    declared: Mapping[str, Declared]

    @classmethod
    def of(cls, source: Source, column: str, spans: tuple[LabelSpan, ...]) -> Self:
        declared: dict[str, Declared] = {**source.declared, column: "category"}
        return cls(source, column, spans, source.origin, (*source.names, column), source.notes, declared)

    def split(self) -> Sequence[Part]:
        if any(span != LabelSpan(span.label) for span in self.spans):  # A part would not know its rows' numbers.
            return [self]
        return [_LabelledPart(part, self.column, self.spans) for part in self.part.split()]
