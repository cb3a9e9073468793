"""The settings of a fit, shared by the command line and the estimators."""

import math
import numbers
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from elmedge.applicability import Spelling, spell
from elmedge_exporters.emitters import Arithmetic
from elmedge_runtime.model.anomalies import MOST_FALSE_ALARMS
from elmedge_runtime.model.dense import Activation
from elmedge_runtime.model.embedding import MOST_SPARE
from elmedge_runtime.model.schema import Label

Method = Literal["auto", "fi-elm", "mv-elm", "elm"]
FusionChoice = Literal["choquet", "vote", "mean"]
Ridge = float | Literal["loo"] | None
ClassWeight = Literal["balanced"] | Mapping[Label, float] | None
Progress = Callable[[str, float], None]
"""Told what a fit is doing, and the share of it that is done."""
SIZES = ("max_size", "max_flash", "max_ram")
"""The settings that may be written as parse_size reads them."""


def no_progress(step: str, share: float) -> None:
    """The Progress that shows nothing."""


def parse_size(size: int | str) -> int:
    """Bytes in a size such as 32KB or 1.5MB. A KB is 1,024 bytes."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmg])i?)?b?\s*", str(size), re.IGNORECASE)
    if not match or float(match[1]) <= 0:
        raise ValueError(f"{size!r} is not a size. Write it like 32KB, 1.5MB or 20000.")
    return int(float(match[1]) * 1024 ** " kmg".index((match[2] or " ").lower()))


@dataclass(frozen=True)
class Recipe:
    """None leaves a setting to the method. Settings that make no sense raise ValueError."""

    method: Method = "auto"
    n_members: int | None = None
    n_hidden: int | None = None
    hidden_range: tuple[float, float] | None = None
    activation: Activation | None = None
    C: Ridge = None
    """The inverse of the ridge: a number, infinity for the pseudo-inverse, or chosen by leave-one-out."""
    density_sum: float | None = None
    fusion: FusionChoice | None = None
    class_weight: ClassWeight = None
    max_size: int | None = None
    """The most bytes that the exported ONNX file may have."""
    updatable: bool = False
    seed: int = 0
    positive: Label | None = None
    """The class that is looked for."""
    min_recall: float | None = None
    coverage: float | None = None
    clip: tuple[float, float] | None = None
    false_alarms: float | None = None
    all_healthy: bool = False
    """Whether a detector learns from every row, even those that stand far apart from the rest."""
    max_flash: int | None = None
    """The most bytes that the exported C may take on a Cortex-M4F."""
    max_instructions: int | None = None
    """The most that one prediction may take there."""
    arithmetic: Arithmetic | None = None
    """That of the exported C, which the limits on it are for."""
    teachable: int | None = None
    """How many new classes a device may be taught, if it may be taught at all."""
    shuffled: bool = False
    """Whether rows are validated at random even if they look like a log."""
    max_ram: int | None = None
    """The most bytes of stack and of the caller's own structs that the exported C may need."""
    tilt: float | None = None
    """The most degrees by which copies of the training windows are turned."""
    false_per_hour: float | None = None
    """The false events an hour that the threshold is set for."""
    spelling: Spelling = "parameter"
    """How messages name these settings."""

    def __post_init__(self) -> None:
        def need(name: str, holds: Callable[[Any], bool], what: str) -> None:
            value = getattr(self, name)
            if (value is not None or name == "method") and not holds(value):
                raise ValueError(f"{self.spell(name)} must be {what}, not {value!r}.")

        for name, kind in (
            ("method", Method),
            ("activation", Activation),
            ("fusion", FusionChoice),
            ("arithmetic", Arithmetic),
        ):
            need(name, get_args(kind).__contains__, "one of " + ", ".join(get_args(kind)))
        for name in ("n_members", "n_hidden", "max_size", "max_flash", "max_instructions", "max_ram"):
            need(name, lambda v: isinstance(v, numbers.Integral) and int(v) > 0, "a whole number above 0")
        need("seed", lambda v: isinstance(v, numbers.Integral) and int(v) >= 0, "a whole number, 0 or more")
        need(
            "teachable",
            lambda v: isinstance(v, numbers.Integral) and 0 <= int(v) <= MOST_SPARE,
            f"a count from 0 to {MOST_SPARE}",
        )
        need("C", lambda v: v in ("loo", math.inf) or _is_positive(v), "a number above 0, inf or 'loo'")
        need("false_per_hour", _is_positive, "a number above 0, such as 0.5")
        need("density_sum", _is_positive, "a number above 0")
        need("hidden_range", _is_range, "two numbers P and Q with 0 < P <= Q")
        need("class_weight", _is_class_weight, "'balanced', or a mapping from classes to weights of 0 or more")
        for name in ("min_recall", "coverage"):
            need(name, lambda v: _is_positive(v) and v < 1, "a share above 0 and below 1, such as 0.9")
        need(
            "false_alarms",
            lambda v: _is_positive(v) and v < MOST_FALSE_ALARMS,
            "a share above 0 and below 0.5, such as 0.01",
        )
        need("tilt", lambda v: _is_positive(v) and v <= 180, "a number of degrees above 0 and at most 180")
        need("clip", _is_span, "two finite numbers LOW and HIGH with LOW < HIGH")
        if self.min_recall is not None and self.positive is None:
            raise ValueError(
                f"{self.spell('min_recall')} needs the class to look for. Name it with {self.spell('positive')}."
            )
        for other, reason in (
            ("updatable", "an update would move the classes that the lessons start from"),
            ("min_recall", "lessons would move the probabilities that the alarm level was set on"),
        ):
            if self.teachable is not None and getattr(self, other):
                raise ValueError(f"{self.spell('teachable')} cannot go with {self.spell(other)}, since {reason}.")
        if self.hidden_range is not None and self.n_hidden is not None:
            raise ValueError("Give a number of hidden nodes or a range for it, not both.")
        if math.inf == self.C and (self.method == "auto" or self.updatable):
            raise ValueError(
                f"{self.spell('C')} must be finite, unless the method is a published one and is not updatable."
            )
        if self.arithmetic == "integer" and not self.may_round:
            raise ValueError(
                f"{self.spell('arithmetic')} cannot be integer for a published method or an updatable model."
            )
        if self.method == "elm" and self.n_members not in (None, 1):
            raise ValueError("The method elm has one member. For more, use mv-elm, fi-elm or auto.")

    def spell(self, setting: str) -> str:
        return spell(setting, self.spelling)

    @property
    def published(self) -> bool:
        return self.method != "auto"

    @property
    def takes_new_classes(self) -> bool:
        """Whether the model must later tell apart classes that no training row has."""
        return self.updatable or self.teachable is not None

    @property
    def needs_general_members(self) -> bool:
        """Whether something is asked for that members of ordered parts, which know only their own words, cannot do."""
        asked = self.min_recall, self.C, self.class_weight
        return self.takes_new_classes or self.arithmetic == "integer" or any(value is not None for value in asked)

    @property
    def calibrated(self) -> bool:
        return not self.published or self.updatable

    @property
    def may_round(self) -> bool:
        """A published member's β is too ill-conditioned to round, and an updatable one's must stay exact."""
        return not self.published and not self.updatable

    @property
    def promises(self) -> bool:
        """Whether a recall or a coverage is asked for. Those need as many held-out rows as there can be."""
        return self.min_recall is not None or self.coverage is not None

    @property
    def given_ridge(self) -> float | None:
        return None if self.C is None or self.C == "loo" else 1 / self.C

    def asked_nodes(self, inputs: int) -> tuple[int, int] | None:
        """The fewest and the most nodes in a member, unless that is left to the method."""
        if self.hidden_range is None:
            return None if self.n_hidden is None else (int(self.n_hidden), int(self.n_hidden))
        low = max(1, math.ceil(self.hidden_range[0] * inputs))
        return low, max(low, math.floor(self.hidden_range[1] * inputs))


def _is_positive(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 < float(value) < math.inf


def _is_range(value: Any) -> bool:
    pair = isinstance(value, tuple | list) and len(value) == 2
    return pair and all(map(_is_positive, value)) and bool(value[0] <= value[1])


def _is_span(value: Any) -> bool:
    pair = isinstance(value, tuple | list) and len(value) == 2 and all(isinstance(end, numbers.Real) for end in value)
    return pair and _is_positive(value[1] - value[0])


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(weight == 0 or _is_positive(weight) for weight in value.values())
    return bool(value == "balanced")
