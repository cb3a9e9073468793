"""A window as int16 inputs, and the readout that its members share."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import cast

import numpy as np

from elmedge_exporters.c_text import array, records
from elmedge_exporters.emitters import InputFormat
from elmedge_exporters.integer.fixed import FACTOR_BITS, product, rescaling, whole
from elmedge_exporters.integer.parts import IntegerFront, IntegerMember
from elmedge_exporters.kinds.linear import sharpened
from elmedge_exporters.kinds.window import WindowEmitter
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.window import Window

NODE_ONE = 4096
# Inputs reach as far as training's did, within these numbers of spreads.
_REACH = (8.0, 64.0)


class IntegerWindow(WindowEmitter, IntegerFront):
    @cached_property
    def format(self) -> InputFormat:
        front, ends = cast(Window, self.model.front), [(c.low, c.high) for c in self.model.schema.columns]
        reach = np.clip(np.abs((ends - front.centers) * front.scales).max(), *_REACH)
        whole(np.array(65535.0 * front.length))  # Differences are summed along the whole window.
        return super().format._replace(one=1 << (15 - math.ceil(math.log2(reach))), largest=32767)

    def __call__(self, features: Floats) -> Ints:
        one, largest, _ = self.format
        return (self.model.front(features) * one).clip(-largest, largest).astype(np.int64)


class IntegerLinear(IntegerMember):
    """A linear readout on nodes within ±NODE_ONE."""

    @abstractmethod
    def nodes(self, inputs: Ints) -> Ints: ...

    @cached_property
    def _readout(self) -> tuple[Ints, Ints, Ints]:
        beta, intercept = sharpened(self)
        values, units = beta.values.astype(np.int64), beta.scales().astype(float) / NODE_ONE
        peaks = np.abs(values).sum(axis=0) * NODE_ONE
        return values, *rescaling(units, intercept.astype(float), peaks, FACTOR_BITS)

    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        beta, factors, intercept = self._readout
        outputs: Ints = (product(self.nodes(inputs), beta) * factors >> FACTOR_BITS) + intercept
        return outputs

    def c_readout(self, name: str) -> tuple[list[str], list[str]]:
        """The tables, and their names."""
        (beta, *outputs), names = self._readout, [f"{name}_beta", f"{name}_outputs"]
        return [array("int8_t", names[0], beta.ravel()), records("struct rescaling", names[1], *outputs)], names
