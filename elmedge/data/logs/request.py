"""What the user, or a model, says of a log before its layout is judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, cast

from elmedge.data.infer.roles import Roles
from elmedge_runtime.files.limits import MIN_WINDOW
from elmedge_runtime.model.schema import Schema, Windowing, find_name


@dataclass(frozen=True)
class LogRequest:
    length: int
    time: str | None
    series: str | None
    sides: tuple[str, ...]
    """The columns that are read, but not as channels: the targets, the clock and so on."""
    markers: tuple[str, ...]
    channels: tuple[str, ...] = ()
    """A model's. Training has yet to find them."""
    takes: bool = False
    """Whether blank lines are known to part takes."""
    ignored: tuple[str, ...] = ()
    included: tuple[str, ...] = ()
    channels_from: str | None = None
    per_line: Literal["sample", "window"] | None = None
    length_known: bool = True
    """If it is not, `length` is the least possible."""

    @classmethod
    def for_training(cls, roles: Roles, markers: tuple[str, ...]) -> Self:
        length = roles.window if isinstance(roles.window, int) else MIN_WINDOW
        request = cls(length, roles.time, roles.series or roles.group, roles.reserved, markers)
        request = replace(request, ignored=roles.ignore, included=roles.include, length_known=length == roles.window)
        return replace(request, channels_from=roles.channels_from, per_line=roles.per_line)

    @classmethod
    def for_model(cls, schema: Schema, markers: tuple[str, ...]) -> Self:
        window = cast(Windowing, schema.window)
        sides = (*schema.targets, *(name for name in (window.time, window.series) if name))
        markers = schema.missing_markers + markers
        return cls(window.length, window.time, window.series, sides, markers, schema.names, window.takes)

    def spelt_as(self, offered: Sequence[str]) -> Self:
        """With the names as one file spells them, and without those that it lacks. The channels stay as they are."""

        def present(*names: str | None) -> tuple[str, ...]:
            return tuple(offered[at] for name in names if name and (at := find_name(name, offered)) is not None)

        time, series, tags = (next(iter(present(name)), None) for name in (self.time, self.series, self.channels_from))
        request = replace(self, time=time, series=series, channels_from=tags, sides=present(*self.sides))
        return replace(request, ignored=present(*self.ignored), included=present(*self.included))

    def finds_channels(self, offered: Sequence[str]) -> bool:
        return all(find_name(name, offered) is not None for name in self.channels)

    def undecided(self, offered: Sequence[str]) -> list[str]:
        """The columns that are not known to be channels or sides, and so may be clocks or name devices."""
        known = [*self.sides, *self.included]
        known += [offered[at] for name in self.channels if (at := find_name(name, offered)) is not None]
        return [name for name in offered if name not in known]
