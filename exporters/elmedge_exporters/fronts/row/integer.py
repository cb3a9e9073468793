"""A table's row as int16 inputs, which share one step."""

from functools import cached_property

import numpy as np

from elmedge_exporters.emitters import InputFormat, IntegerFront
from elmedge_exporters.fronts.row import RowEmitter
from elmedge_runtime.arrays import Array, Ints
from elmedge_runtime.serve.guards import quiet_range

# Inputs reach as far as any value that draws no warning, within these numbers of spreads.
_REACH = (8.0, 128.0)


class IntegerRow(RowEmitter, IntegerFront):
    @cached_property
    def format(self) -> InputFormat:
        ends = np.array([quiet_range(column) for column in self.model.schema.columns]).T
        reach = np.clip(np.abs(self.row(ends) - self.offset).max(), *_REACH)
        # A node's weights then fill at most half of a sum, and leave the rest to its bias.
        largest = min(32767, 2**30 // (127 * self.row.n_inputs))
        return InputFormat(int(largest / reach), largest)

    @property
    def c_inputs(self) -> int:
        # Kernels read four inputs at a time.
        return self.row.n_inputs + -self.row.n_inputs % 4

    def __call__(self, features: Array) -> Ints:
        inputs, (fills, centers, scales, gains), (unit, largest) = [], self.constants, self.format
        for i, (x, transform) in enumerate(zip(features.T, self.row.transforms, strict=True)):
            missing = np.isnan(x)
            if transform.kind == "onehot":
                inputs += [(x == code) * int(gains[i]) for code in range(self.row.categories[i])]
            else:
                # C refuses a row that overflows here, so the answer for it does not matter.
                with np.errstate(over="ignore", invalid="ignore"):
                    z = (np.where(missing, fills[i], x) - centers[i]) * scales[i]
                    z = z / (1 + np.abs(z)) * gains[i] if transform.kind == "softsign" else z
                inputs.append(np.nan_to_num(z).clip(-largest, largest).astype(np.int64))
            if transform.flag_missing:
                inputs.append(missing * unit)
        return np.array(inputs, np.int64).reshape(self.row.n_inputs, len(features)).T
