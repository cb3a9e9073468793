"""How the target columns are read: as classes, or as numbers for regression."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import (
    Cells,
    as_codes,
    category_of,
    count_texts,
    map_texts,
    matches,
    read_numbers,
    trimmed,
)
from elmedge.data.infer.columns import ColumnTally, count_categories
from elmedge.data.infer.meanings import are_spoilt_numbers, find_unit
from elmedge.data.infer.spellings import settle_case
from elmedge_runtime.arrays import Array, Bools
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_CLASSES
from elmedge_runtime.model.schema import MISSING_MARKERS, NUMBER_PATTERN, UNKNOWN, Label, Schema, Task, listed

_FEW_CLASSES = 20
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class TargetPlan:
    """The targets of a regression. A detector has none, and then every row counts as labelled."""

    names: tuple[str, ...]
    task: Task
    reason: str = ""
    markers: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)

    @property
    def stratum(self) -> str | None:
        """The column whose every value a sample of the rows must hold."""
        return None

    def parse(self, block: Block, columns: Sequence[Cells]) -> tuple[list[Cells], Bools]:
        """The target columns as float64 or as text, and which rows [n] have every target."""
        remedy = " If the target holds classes, give --task classification."
        values = [
            block.numbers(name, cells, self.markers, remedy, self.units.get(name, "")).values
            for name, cells in zip(self.names, columns, strict=True)
        ]
        return list(map(pa.array, values)), np.isnan(values).reshape(len(values), len(block)).sum(axis=0) == 0

    def encode(self, parsed: Sequence[Cells], rows: int, schema: Schema) -> Array:
        """A Dataset's targets from the parsed cells: values [rows, targets], or class indices [rows]."""
        return np.column_stack([np.empty((rows, 0)), *(cells.to_numpy() for cells in parsed)])

    def check(self, tallies: Mapping[str, ColumnTally]) -> None:
        """Refuse targets that pass a limit."""

    def settle(
        self, schema: Schema, tallies: Mapping[str, ColumnTally], match_case: bool | None
    ) -> tuple[Schema, list[str]]:
        """The schema with what all the rows say of the targets, and warnings."""
        return schema, []

    def widen(self, schema: Schema, parsed: Sequence[Cells]) -> Schema:
        """A model's schema, changed so that it can encode these targets too."""
        return schema


@dataclass(frozen=True)
class LabelPlan(TargetPlan):
    """One target column that holds classes."""

    numeric: bool = False
    """Whether the classes are numbers, among which "NA" and "-" mean missing."""
    boolean: bool = False

    @property
    def stratum(self) -> str:
        return self.names[0]

    def parse(self, block: Block, columns: Sequence[Cells]) -> tuple[list[Cells], Bools]:
        labels = as_codes(columns[0])
        return [labels], map_texts(labels, self._is_label, bool)

    def _is_label(self, text: str | None) -> bool:
        label = category_of(text, self.markers)
        return label is not None and not (self.numeric and label.casefold() in MISSING_MARKERS)

    def encode(self, parsed: Sequence[Cells], rows: int, schema: Schema) -> Array:
        return map_texts(parsed[0], schema.class_vocabulary.code, np.int64)

    def check(self, tallies: Mapping[str, ColumnTally]) -> None:
        spellings = tallies[self.stratum].spellings
        if len(spellings) > MAX_CLASSES and (count := len(count_categories(spellings, ()))) > MAX_CLASSES:
            raise DataError(
                f"{self.names[0]!r} has at least {count:,} classes, and the limit is {MAX_CLASSES:,}. Check that it "
                "is the right column, and give --task regression if it holds measurements."
            )

    def settle(
        self, schema: Schema, tallies: Mapping[str, ColumnTally], match_case: bool | None
    ) -> tuple[Schema, list[str]]:
        """The classes are sorted. They are numbers or booleans if each would then be written as the file spelt it."""
        spellings = tallies[self.stratum].spellings
        counts = count_categories(spellings, ())
        texts, warnings = settle_case(self.names[0], counts, match_case)
        odd = [text for text in texts if not re.fullmatch(NUMBER_PATTERN, text)]
        if 0 < 20 * sum(counts[text] for text in odd) < counts.total():
            warnings.append(
                f"The classes of {self.names[0]!r} are numbers, but for {listed(odd)}. Give that to --missing if it "
                "means that there is no label."
            )
        for text in (text for text in odd if counts[text] == 1):
            if common := next((other for other in texts if counts[other] >= 10 and other.startswith(text)), None):
                warnings.append(
                    f"One row of {self.names[0]!r} has the class {text!r}, which may be {common!r} cut short. If so, "
                    "correct it or remove its row."
                )
        spelt = {text.strip() for text in spellings}
        classes: Sequence[Label] = texts
        if self.boolean and spelt <= {"False", "True"}:
            classes = [text == "True" for text in texts]
        elif not odd and all("e" not in text and str(float(text)) == text for text in spelt):
            classes = sorted({float(text) for text in spelt})
        elif all(_INTEGER.fullmatch(text) for text in texts):
            classes = sorted(map(int, texts))
        return replace(schema, classes=tuple(classes)), warnings

    def widen(self, schema: Schema, parsed: Sequence[Cells]) -> Schema:
        """A new label becomes a class after those of the model. If it is not of their type, they all become text."""
        unknown = Counter(text for text in count_texts(parsed[0]) if schema.class_vocabulary.code(text) is None)
        if not unknown:
            return schema
        self.check({self.stratum: ColumnTally(spellings=unknown + Counter(map(str, schema.classes)))})
        texts, kind = sorted(count_categories(unknown, ())), type(schema.classes[0])
        spelling = {int: r"-?[0-9]{1,18}", float: r"-?[0-9]{1,15}(\.[0-9]+)?"}.get(kind)
        new = [kind(text) for text in texts if spelling and re.fullmatch(spelling, text)]
        if count_categories(Counter(map(str, new)), ()).keys() == set(texts):
            return replace(schema, classes=(*schema.classes, *new))
        return replace(schema, classes=(*map(str, schema.classes), *texts))


def plan_targets(
    sample: pa.Table, names: tuple[str, ...], task: Task | None, markers: tuple[str, ...], nominal: Collection[str] = ()
) -> TargetPlan:
    """The plan for a training table, from a sample of its rows."""
    reason = "the options say so"
    if len(names) > 1:
        task, reason = task or "regression", "there are several targets"
    elif task is None and names[0] in nominal:
        task, reason = "classification", f"the input declares {names[0]!r} a category"
    elif task is None:
        task, reason = _choose_task(names[0], sample[names[0]], markers)
    if task != "classification" or not names:
        units = {name: unit for name in names if (unit := find_unit(sample[name], markers, least=1))}
        return TargetPlan(names, task, reason, markers, units)
    if len(names) > 1:
        raise DataError(f"Classification has one target, not {len(names)} ({listed(names)}). Train one each.")
    numbers = read_numbers(sample[names[0]], markers)
    numeric = not numbers.bad.any() and len(np.unique(numbers.values[~np.isnan(numbers.values)])) > 1
    return LabelPlan(names, task, reason, (*markers, UNKNOWN), {}, numeric, pa.types.is_boolean(sample[names[0]].type))


def model_targets(schema: Schema, markers: tuple[str, ...]) -> TargetPlan:
    """The plan for more rows of a model that exists."""
    if schema.classes:
        if UNKNOWN not in schema.classes:
            markers += (UNKNOWN,)
        return LabelPlan(schema.targets, schema.task, "", markers, numeric=not isinstance(schema.classes[0], str))
    return TargetPlan(schema.targets, schema.task, "", markers)


def _choose_task(name: str, cells: Cells, markers: Sequence[str]) -> tuple[Task, str]:
    if unit := find_unit(cells, markers, least=_FEW_CLASSES // 4):
        return "regression", f"{name!r} holds numbers in {unit!r}"
    numbers = read_numbers(cells, markers)
    values = numbers.values[~np.isnan(numbers.values)]
    distinct = np.unique(values)
    if pa.types.is_boolean(cells.type):
        return "classification", f"{name!r} is true or false"
    if numbers.bad.any() and not are_spoilt_numbers(values, trimmed(cells.filter(numbers.bad))):
        return "classification", f"{name!r} holds text"
    if matches(trimmed(cells), "0[0-9]+").any():
        return "classification", f"{name!r} holds codes with leading zeros"
    if len(distinct) == 2 or (len(distinct) < 2 and not numbers.bad.any()):
        return "classification", f"{name!r} has only {len(distinct)} values"
    if not len(distinct) or (distinct != np.floor(distinct)).any():
        return "regression", f"{name!r} holds fractional numbers"
    few = len(distinct) <= min(_FEW_CLASSES, 0.6 * len(values))
    # Class codes run from 0 or 1 without a gap and are all in real use, where a count has a thin tail.
    counts = np.unique(values, return_counts=True)[1]
    codes = (
        distinct[0] in (0, 1) and np.ptp(distinct) < len(distinct) <= 100 and counts.min() >= max(5, counts.max() / 3)
    )
    if few or codes:
        return "classification", f"{name!r} holds only {len(distinct)} different whole numbers"
    return "regression", f"{name!r} holds many different whole numbers"
