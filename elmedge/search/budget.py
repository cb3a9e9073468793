"""Which members fit: within the limits of any model, and of an ONNX file's size and C's flash, instructions and RAM."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple, Self

import numpy as np

from elmedge.recipe import Recipe
from elmedge.tasks.objective import LONGEST_NUMBER
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.emitters import Arithmetic
from elmedge_exporters.lowering import lower_for_c, uncovered
from elmedge_exporters.onnx.file import OnnxSize, room_for_facts
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import exceeded_limit
from elmedge_runtime.model.dense import Activation, Dense
from elmedge_runtime.model.device import Device
from elmedge_runtime.model.fusion import Fusion, FusionKind
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision

# Each of a recipe's limits: its unit, and how to tell the least possible, in that unit and in 1,024s of it.
_WORDS = {
    "max_size": ("bytes", "the smallest size possible is {0} bytes ({1:.1f} KB)"),
    "max_flash": ("bytes of flash", "the least flash possible is {0} bytes ({1:.1f} KB)"),
    "max_instructions": ("instructions", "the fewest instructions possible are {0}"),
    "max_ram": ("bytes of RAM", "the least RAM possible is {0} bytes ({1:.1f} KB)"),
}
_SMALL_DEVICE = {"max_flash": 32 * 1024, "max_instructions": 500_000}
"""It weighs flash against instructions where no budget does."""


class BudgetError(DataError):
    """Not even the smallest model fits."""


def require_within_limits(
    inputs: int, outputs: int, nodes: Sequence[int], advice: str, updatable: bool = False
) -> None:
    sums = sum(8 * (m + 1) * (m + 1 + outputs) for m in nodes) * updatable
    if excess := exceeded_limit(inputs, outputs, nodes, sums):
        raise DataError(f"The model would have {excess}. {advice}")


def blank_dense(inputs: int, nodes: int, outputs: int, activation: Activation = "sigmoid") -> Member:
    """A dense member of this shape, for asking whether one would fit."""
    layer = Dense(activation, np.ones((inputs, nodes)), np.zeros(nodes))
    return Member(layer, Linear.of(np.zeros((nodes + 1, outputs))))


def with_room_for(outline: Model, fusion_kind: FusionKind, members: int) -> Model:
    """The outline with event settings and a fusion of so many members, whose numbers take as many digits as any can."""
    fusion = Fusion(fusion_kind, (LONGEST_NUMBER,) * members, -LONGEST_NUMBER)
    if (schema := outline.schema).has_events:
        rule = replace(schema.events, smoothing=12345.6, threshold=0.55, hold_off=100_000)
        outline = replace(outline, schema=replace(schema, events=rule))
    return replace(outline, fusion=fusion if members > 1 else Fusion())


class _Format(NamedTuple):
    precision: Precision
    arithmetic: Arithmetic = "float"
    input_type: Literal["int16"] | None = None


_INTEGER = _Format("int8", "integer")


class Budget:
    """`outline` gives the model around so many members, with room for all that is yet to be fitted.
    Without a limit, everything fits.

    `will_learn` is for a detector that learns on the device, whose state the outline lacks.
    """

    def __init__(
        self,
        recipe: Recipe,
        outline: Callable[[int, Precision], Model],
        precisions: Sequence[Precision],
        will_learn: bool = False,
    ) -> None:
        self._limits = {key: limit for key in _WORDS if (limit := getattr(recipe, key)) is not None}
        self.on_device = bool(self._limits.keys() - {"max_size"})
        self._formats, self._also = [_Format(precision) for precision in precisions], list[_Format]()
        if recipe.arithmetic == "integer":
            if what := uncovered(outline(1, "float32")):
                raise DataError(f"Integer arithmetic does not cover {what}. Keep to float.")
            self._formats = [_INTEGER]
        elif (
            recipe.arithmetic is None and self.on_device and "int8" in precisions and not uncovered(outline(1, "int8"))
        ):
            # The flash must hold an export in integers too, but they are counted on only where time is short.
            self._also = [_INTEGER]
            self._formats += [_INTEGER] * (recipe.max_instructions is not None)
        if recipe.max_ram is not None and outline(1, "float32").schema.window:
            self._formats += [form._replace(input_type="int16") for form in self._formats]
        # A copy may be given more limits, which are not the user's.
        self._asked = {key: int(limit) for key, limit in self._limits.items()}
        self._has_device = self.limited or recipe.arithmetic is not None
        device = self._device(self._formats[-1])  # The last takes the most bytes to describe.
        if device and device.max_size:
            # The least size possible must not depend on the digits of the size that was asked for.
            device = replace(device, max_size=max(device.max_size, 10**6))
        self._sizes = cache(lambda count, precision: OnnxSize(replace(outline(count, precision), device=device)))
        self._member_bytes = cache(OnnxSize.member)
        self._costs = cache(lambda count, form: CCost(lower_for_c(outline(count, form.precision), *form), will_learn))

    @property
    def limited(self) -> bool:
        return bool(self._limits)

    def also_within(self, instructions: int) -> Self:
        """With a limit that the user did not give, and which the least model meets."""
        budget = copy(self)
        budget._limits = self._limits | {"max_instructions": instructions}
        return budget

    def in_float(self) -> Self:
        """For members that integer arithmetic cannot compute."""
        budget = copy(self)
        budget._formats, budget._also = [form for form in self._formats if form.arithmetic == "float"], []
        return budget

    def precision_for(self, members: Sequence[Member]) -> Precision | None:
        """The most precise way of storing these members that fits, if any does."""
        form = self._format_for(members)
        return form and form.precision

    def precisions_for(self, members: Sequence[Member]) -> list[Precision]:
        """Every way that fits with the members' arithmetic and input type, the most precise first."""
        chosen = self._format_for(members) or self._formats[0]
        alike = (form for form in self._formats if form == chosen._replace(precision=form.precision))
        return [form.precision for form in alike if self._fits(members, form)]

    def spending(self, members: Sequence[Member]) -> float:
        """What members take when stored smallest: the sum of their shares of each limit, or of a small device's."""
        limits, form = self._limits or _SMALL_DEVICE, self._formats[-1]
        return sum(self._spent(key, members, form) / limit for key, limit in limits.items())

    def instructions(self, members: Sequence[Member]) -> int:
        return self._spent("max_instructions", members, self._formats[-1])

    def device_for(self, members: Sequence[Member]) -> Device | None:
        """What an export to C must know, for these members to keep to the budget."""
        return self._device(self._format_for(members) or self._formats[0])

    def most_nodes(self, members: Callable[[int], Sequence[Member]], least: int, most: int) -> int:
        """The largest size, up to `most`, whose members fit. It is an error if even `least` does not."""
        if not self.limited:
            return most
        if self.precision_for(smallest := members(least)) is None:
            raise self.refusal(smallest)
        return bisect_left(range(most + 1), True, least, key=lambda m: self.precision_for(members(m)) is None) - 1

    def refusal(self, *smallest: Sequence[Member]) -> BudgetError:
        """For when none of these fits. It gives the limits that the nearest of them would need."""

        def needs(members: Sequence[Member], form: _Format) -> dict[str, int]:
            spent = {key: self._spent(key, members, form) for key in self._limits}
            return {key: amount for key, amount in spent.items() if amount > self._limits[key]}

        options = [
            needs(members, form) for members in smallest for form in self._formats if self._offered(members, form)
        ]
        nearest = min(options, key=lambda option: math.prod(n / self._limits[key] for key, n in option.items()))
        limits = " and ".join(f"{self._limits[key]:,} {_WORDS[key][0]}" for key in nearest)
        least = ", and ".join(_WORDS[key][1].format(n, n / 1024) for key, n in nearest.items())
        flags = " and ".join("--" + key.replace("_", "-") for key in nearest)
        return BudgetError(
            f"No model fits in {limits}. With these columns and settings {least}, and a useful model needs more. "
            f"Raise {flags}, or leave out columns."
        )

    def _device(self, form: _Format) -> Device | None:
        return Device(form.arithmetic, form.input_type, **self._asked) if self._has_device else None

    def _offered(self, members: Sequence[Member], form: _Format) -> bool:
        """int16 samples change what the firmware passes, so they are counted on only where floats overflow the RAM."""
        if form.input_type is None:
            return True
        return self._spent("max_ram", members, form._replace(input_type=None)) > self._asked["max_ram"]

    def _format_for(self, members: Sequence[Member]) -> _Format | None:
        return next((form for form in self._formats if self._fits(members, form)), None)

    def _fits(self, members: Sequence[Member], form: _Format) -> bool:
        within = (self._spent(key, members, form) <= limit for key, limit in self._limits.items())
        return self._offered(members, form) and all(within)

    def _spent(self, key: str, members: Sequence[Member], form: _Format) -> int:
        if key == "max_size":
            size = self._sizes(len(members), form.precision)
            return size.frame + room_for_facts(len(members)) + sum(self._member_bytes(size, each) for each in members)
        if key == "max_instructions":
            return self._costs(len(members), form)(members).instructions
        if key == "max_ram":
            return self._costs(len(members), form)(members).ram_bytes
        forms = {form, *(other._replace(input_type=form.input_type) for other in self._also)}
        return max(self._costs(len(members), each)(members).flash_bytes for each in forms)
