"""A small builder over onnx.helper, which spends few bytes: files count against budgets such as 16 KB."""

from itertools import count, product
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from elmedge_exporters.rounding import Stored
from elmedge_runtime.arrays import Array

OPSET = 13
IR_VERSION = 8


class Builder:
    """Collects the nodes and initializers of a graph, or the nodes of a function, which has no initializers."""

    def __init__(self, prefix: str = "", in_function: bool = False) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self._prefix = prefix
        self._in_function = in_function
        # All of one length, for any graph but a huge one, so that a part's size does not depend on its place.
        self._names = ("".join(letters) for length in count(2) for letters in product(ascii_letters, repeat=length))

    def op(self, op_type: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add a node with one output, and return its name. An input is a name, or else a constant of float32."""
        names = tuple(value if isinstance(value, str) else self.constant(value) for value in inputs)
        return self.op_many(op_type, names, 1, **attributes)[0]

    def op_many(self, op_type: str, inputs: tuple[str, ...], outputs: int, **attributes: Any) -> list[str]:
        names = [self.fresh_name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, names, **attributes))
        return names

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32, name: str | None = None) -> str:
        array = np.asarray(values, dtype)
        if self._in_function:
            return self.op("Constant", value=numpy_helper.from_array(array))
        self.initializers.append(numpy_helper.from_array(array, self._prefix + name if name else self.fresh_name()))
        return self.initializers[-1].name

    def ints(self, *values: int) -> str:
        """A shape, or a list of axes."""
        return self.constant(values, np.int64)

    def cast(self, value: str, dtype: DTypeLike = np.float32) -> str:
        return self.op("Cast", value, to=element_type(dtype))

    def widened(self, stored: Stored, name: str) -> str:
        """Cast and Mul, not DequantizeLinear, which onnxruntime rewrites into a lossy kernel."""
        matrix = self.constant(stored.values, stored.values.dtype, name)
        if stored.values.dtype != np.float32:
            matrix = self.cast(matrix)
        return matrix if stored.scale is None else self.op("Mul", matrix, stored.scale)

    def narrow(self, values: Array, name: str | None = None, dtype: DTypeLike = np.float32) -> str:
        """Values of this type, stored in the fewest bytes that lose nothing."""
        with np.errstate(over="ignore", invalid="ignore"):
            kinds = (np.uint8, np.int8, np.int16) if values.dtype.kind == "i" else (np.float16,)
            stored = next((kind for kind in kinds if (values.astype(kind) == values).all()), dtype)
        constant = self.constant(values, stored, name)
        return constant if stored is dtype else self.cast(constant, dtype)

    def count(self, size: int, first: float = 0) -> str:
        """first, first + 1, ... as `size` floats, made when the file is loaded."""
        return self.op("Range", first, first + size, 1)

    def clip(self, value: str, bound: float) -> str:
        return self.op("Clip", value, -bound, bound)

    def slice(self, value: str, first: int, end: int, axis: int = 1) -> str:
        return self.op("Slice", value, self.ints(first), self.ints(end), self.ints(axis))

    def unsqueeze(self, value: str, axis: int = 1) -> str:
        return self.op("Unsqueeze", value, self.ints(axis))

    def joined(self, values: list[str], axis: int) -> str:
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=axis)

    def fourier(self, size: int, bins: str, gain: float) -> str:
        """[size, 2·bins]: the cosines and then the sines of these bins, under the taper gain·(1 - cos)."""
        steps, step = self.unsqueeze(self.count(size)), self.constant(2 * np.pi / size)
        # Whole turns are taken off first, since float32 would round a large angle.
        angles = self.op("Mul", self.op("Mod", self.op("Mul", steps, bins), size, fmod=1), step)
        taper = self.op("Mul", self.op("Sub", 1, self.op("Cos", self.op("Mul", steps, step))), gain)
        return self.op("Mul", self.joined([self.op("Cos", angles), self.op("Sin", angles)], 1), taper)

    def rename(self, value: str, name: str) -> str:
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [name if old == value else old for old in names]
        return name

    def fresh_name(self) -> str:
        return self._prefix + next(self._names)


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
