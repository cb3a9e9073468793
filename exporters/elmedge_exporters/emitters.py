"""What an exporter needs of each kind: its nodes in an ONNX graph, and its kernel in C.

Targets compute in float32. Only a front may take float64, and only a head may give it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self

from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision

FloatType = Literal["float32", "float64"]
# float32 holds these, and their products, without overflow.
SAFE_MAGNITUDES = (1e-25, 1e25)


class GraphInputs(NamedTuple):
    """The names of what a graph's members read."""

    features: str
    inputs: str
    gain: str | None
    """[d, 1], which the inputs still need. It is cheaper on the weights, where it is folded at load."""


class Port(NamedTuple):
    """An input or output of a graph, with a row's shape."""

    value: str
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class CPiece:
    """A kind's share of the C files. Its costs are upper bounds for a Cortex-M at -O2, held to by the device tests."""

    source: str
    flash_bytes: int
    stack_bytes: int = 0
    fields: Mapping[str, object] = field(default_factory=dict)
    """What it fills in of model.h and model.c."""
    header: str | None = None
    """A front's own share of the header, as a file of c/kernels/ that takes the same fields."""


@dataclass(frozen=True, eq=False)
class FrontEmitter(ABC):
    model: Model
    wide_columns: tuple[str, ...]
    """The columns whose values float32 cannot hold well enough."""

    @classmethod
    @abstractmethod
    def of(cls, model: Model) -> Self: ...

    @property
    def input_type(self) -> FloatType:
        return "float64" if self.wide_columns else "float32"

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one row's features."""

    @property
    @abstractmethod
    def offset(self) -> Floats:
        """[d], which targets leave out of the inputs, for members to fold into their biases."""

    @property
    @abstractmethod
    def c_order(self) -> Ints:
        """[d], the model's input at each place of the C code's."""

    @abstractmethod
    def onnx(self, b: Builder, features: str, inline: bool) -> GraphInputs: ...

    @abstractmethod
    def c(self, name: str) -> CPiece:
        """Defines `int encode(features, inputs)`, which returns 0 or an error code."""


@dataclass(frozen=True, eq=False)
class MemberEmitter(ABC):
    kernel: ClassVar[str]

    member: Member
    front: FrontEmitter
    sharpness: float
    """A factor on its outputs, which the head leaves to it."""
    precision: Precision

    @abstractmethod
    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        """Its outputs [N, k]. Its arrays are initializers whose names begin with `name`."""

    @classmethod
    @abstractmethod
    def c(cls, members: Sequence[Self]) -> CPiece:
        """Defines `void KERNEL_run(index, features, inputs, outputs)` for a model's members of this kind."""


@dataclass(frozen=True, eq=False)
class HeadEmitter(ABC):
    model: Model
    front: FrontEmitter

    @property
    def output_type(self) -> FloatType:
        return "float32"

    def sharpness(self, member: int) -> float:
        return 1.0

    def onnx_scores(self, b: Builder, outputs: str) -> str:
        """What is fused, from the members' outputs [l·N, k]."""
        return outputs

    @abstractmethod
    def onnx(self, b: Builder, fused: str, features: str) -> dict[str, Port]:
        """The graph's outputs, by name and in order."""

    @abstractmethod
    def c(self, name: str) -> CPiece:
        """Defines `to_scores(outputs)`, `finish(fused, results)`, which gives the status, and `unit(output)`."""
