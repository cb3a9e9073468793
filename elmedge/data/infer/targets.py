"""What is to be predicted: classes or numbers, and how labels are spelt."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from elmedge.data.formats.block import Block
from elmedge.data.formats.cells import Cells, Numbers, as_codes, category_of, map_texts, matches, read_numbers, trimmed
from elmedge.data.infer.columns import count_categories
from elmedge.data.infer.kinds import are_spoilt_numbers
from elmedge.data.infer.spellings import settle_case
from elmedge_runtime.arrays import Array, Bools
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import MAX_CLASSES
from elmedge_runtime.model.schema import MISSING_MARKERS, NUMBER_PATTERN, Label, Schema, Task, listed

_FEW_CLASSES = 20
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class TargetPlan:
    names: tuple[str, ...]
    task: Task
    reason: str
    markers: tuple[str, ...] = ()
    numeric_labels: bool = False
    """Whether the classes are numbers, among which "NA" and "?" mean missing."""
    boolean: bool = False

    @classmethod
    def of(cls, sample: pa.Table, names: tuple[str, ...], task: Task | None, markers: tuple[str, ...]) -> Self:
        if len(names) > 1:
            if task == "classification":
                raise DataError(f"Classification has one target, not {len(names)} ({listed(names)}). Train one each.")
            return cls(names, "regression", "there are several targets", markers)
        cells = sample[names[0]]
        numbers = read_numbers(cells, markers)
        chosen, reason = (task, "--task says so") if task else _choose_task(names[0], cells, numbers)
        numeric = not numbers.bad.any() and len(np.unique(numbers.values[~np.isnan(numbers.values)])) > 1
        return cls(names, chosen, reason, markers, numeric, pa.types.is_boolean(cells.type))

    def parse(self, block: Block, columns: Sequence[Cells]) -> tuple[list[Cells], Bools]:
        """The target columns as text or as float64, and which rows [n] have every target."""
        if self.task == "classification":
            labels = as_codes(columns[0])
            return [labels], map_texts(labels, self._is_label, bool)
        remedy = " If the target holds classes, give --task classification."
        values = [
            block.numbers(name, cells, self.markers, remedy).values
            for name, cells in zip(self.names, columns, strict=True)
        ]
        return [pa.array(column) for column in values], np.asarray(~np.isnan(values).any(axis=0))

    def _is_label(self, text: str | None) -> bool:
        label = category_of(text, self.markers)
        return label is not None and not (self.numeric_labels and label.casefold() in MISSING_MARKERS)

    def require_few_classes(self, spellings: Counter[str]) -> None:
        if len(spellings) > MAX_CLASSES and (count := len(count_categories(spellings, ()))) > MAX_CLASSES:
            raise DataError(
                f"{self.names[0]!r} has at least {count:,} classes, and the limit is {MAX_CLASSES:,}. Check that it "
                "is the right column, and give --task regression if it holds amounts."
            )

    def classes(self, spellings: Counter[str], match_case: bool | None) -> tuple[tuple[Label, ...], list[str]]:
        """The classes, sorted, in the one type that gives each back as it was spelt; and warnings."""
        counts = count_categories(spellings, ())
        texts, warnings = settle_case(self.names[0], counts, match_case)
        odd = [text for text in texts if not re.fullmatch(NUMBER_PATTERN, text)]
        if 0 < 20 * sum(counts[text] for text in odd) < counts.total():
            warnings.append(
                f"The classes of {self.names[0]!r} are numbers, but for {listed(odd)}. Give that to --missing if it "
                "means that there is no label."
            )
        spelt = {text.strip() for text in spellings}
        if self.boolean and spelt <= {"False", "True"}:
            return tuple(text == "True" for text in texts), warnings
        if not odd and all("e" not in text and str(float(text)) == text for text in spelt):
            return tuple(sorted({float(text) for text in spelt})), warnings
        if all(_INTEGER.fullmatch(text) for text in texts):
            return tuple(sorted(map(int, texts))), warnings
        return tuple(texts), warnings


def encode_targets(parsed: Sequence[Cells], schema: Schema) -> Array:
    """Class indices [n] or values [n, targets], from the target columns' parsed cells."""
    if schema.task == "classification":
        return map_texts(parsed[0], schema.class_vocabulary.code, np.int64)
    return np.column_stack([cells.to_numpy() for cells in parsed])


def _choose_task(name: str, cells: Cells, numbers: Numbers) -> tuple[Task, str]:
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
