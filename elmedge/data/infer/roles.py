"""What the user says that a training table's columns are for."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Task, find_name, fold, listed

_SHARED = [{"--categorical", "--include"}, {"--group", "--series"}]


@dataclass(frozen=True)
class Seconds:
    count: float


@dataclass(frozen=True)
class Roles:
    targets: tuple[str, ...]
    task: Task | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    match_case: bool | None = None
    window: int | Seconds | Literal["auto"] | None = None
    """If the table is a log, the rows in a window, or how they are to be found."""
    stride: int | None = None
    rate: float | None = None
    """The samples a second of a log, or those to take sound at."""
    horizon: int | None = None
    series: str | None = None
    group_from: re.Pattern[str] | None = None
    """Finds each file's group in its name."""
    channels_from: str | None = None
    """In a log of long format, the column that names each row's channel."""
    per_line: Literal["sample", "window"] | None = None
    background: tuple[str, ...] = ()
    """The classes that are no event."""

    @property
    def reserved(self) -> tuple[str, ...]:
        """The columns that training reads, but not as features."""
        return (*self.targets, *(name for name in (self.weight, self.group, self.time, self.series) if name))

    @property
    def named(self) -> tuple[str, ...]:
        """Every column that the user has named."""
        return self.reserved + self.ignore + self.kept

    @property
    def kept(self) -> tuple[str, ...]:
        return self.categorical + self.include

    def resolved(self, offered: Sequence[str]) -> Self:
        """The same roles, with each name as the table spells it."""
        given = {
            "--target": self.targets,
            "--ignore": self.ignore,
            "--categorical": self.categorical,
            "--include": self.include,
            "--sample-weight": (self.weight,) if self.weight else (),
            "--group": (self.group,) if self.group else (),
            "--time": (self.time,) if self.time else (),
            "--series": (self.series,) if self.series else (),
        }
        found = {option: resolve_names(names, offered, option) for option, names in given.items()}
        uses: dict[str, str] = {}
        for option, names in found.items():
            for name in names:
                if uses.setdefault(name, option) != option and {uses[name], option} not in _SHARED:
                    raise DataError(f"{name!r} is given to both {uses[name]} and {option}. A column has one use.")
        targets, ignore, categorical, include, *single = found.values()
        weight, group, time, series = (names[0] if names else None for names in single)
        lists = replace(self, targets=targets, ignore=ignore, categorical=categorical, include=include)
        return replace(lists, weight=weight, group=group, time=time, series=series)


def resolve_names(wanted: Iterable[str], offered: Sequence[str], option: str) -> tuple[str, ...]:
    """The columns that the user's names stand for. A name that fits none is an error that lists the nearest."""
    resolved = []
    for name in wanted:
        position = find_name(name, offered)
        if position is None:
            folded = {fold(other): other for other in offered}
            near = [folded[match] for match in difflib.get_close_matches(fold(name), folded)]
            hint = f"The nearest names are {listed(near)}." if near else f"The columns are {listed(offered, 30)}."
            raise DataError(f"There is no column {name!r}, which {option} names. {hint}")
        resolved.append(offered[position])
    return tuple(dict.fromkeys(resolved))
