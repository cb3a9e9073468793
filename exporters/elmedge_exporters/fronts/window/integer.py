"""A window as inputs within int16."""

import math
from functools import cached_property

import numpy as np

from elmedge_exporters.emitters import InputFormat, IntegerFront
from elmedge_exporters.fixed_point import to_integers
from elmedge_exporters.fronts.window import WindowEmitter
from elmedge_runtime.arrays import Array, Ints

# Inputs reach as far as training's did, within these numbers of spreads.
_REACH = (8.0, 64.0)
_FLOAT32_UNIT_EXPONENT = 150
"""A float32 is its 24-bit significand times 2 to its stored exponent less this."""


class IntegerWindow(WindowEmitter, IntegerFront):
    @cached_property
    def format(self) -> InputFormat:
        front, ends = self.window, [(c.low, c.high) for c in self.model.schema.columns]
        reach = np.clip(np.abs((ends - front.centers) * front.scales).max(), *_REACH)
        to_integers(np.array(65535.0 * front.length))  # Differences are summed along the whole window.
        return InputFormat(1 << (15 - math.ceil(math.log2(reach))), 32767)

    @cached_property
    def _doublings(self) -> Ints:
        """[channels, 1]: an input is a received sample's distance from the center, times 2 to this power."""
        return to_integers(np.log2(self.received_scaling[1].astype(float) * self.format.unit))

    def __call__(self, features: Array) -> Ints:
        unit, largest = self.format
        if self.has_gaps:
            inputs = self.window(features) * unit
        else:
            inputs = (features - self.received_scaling[0].astype(float)) * 2.0**self._doublings
        return inputs.clip(-largest, largest).astype(np.int64)

    @property
    def read_instructions(self) -> int:
        return 21 if self.has_gaps else 24

    def c_scaling(self) -> dict[str, Array]:
        doublings = self._doublings[:, 0]
        if self.has_gaps:
            return {**super().c_scaling(), "shift": (_FLOAT32_UNIT_EXPONENT - doublings).astype(np.int32)}
        # In halves of an input, or of a count if that is finer. An odd `fraction` stands for any center between two
        # of those, which is all that rounding towards zero needs to know.
        to_integers(doublings.astype(float), 28)
        finer, centers = doublings.clip(0), self.received_scaling[0][:, 0].astype(float)
        rest = (centers - np.floor(centers)) * 2.0**finer
        numbers = {
            "base": np.floor(centers),
            "limit": np.where(doublings > 0, (2**15 >> finer) + 2, 2**17),
            "factor": 2 << finer,
            "fraction": np.floor(rest) + np.ceil(rest),
            "shift": 1 + finer - doublings,
        }
        return {**super().c_scaling(), **{name: values.astype(np.int32) for name, values in numbers.items()}}
