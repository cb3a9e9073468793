"""What an exporter needs of each kind: its nodes in an ONNX graph, and its kernel in C.

Targets compute in float32. Only a front may take float64, and only a head may give it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self

from elmedge_exporters.onnx_builder import Builder
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Precision

FloatType = Literal["float32", "float64"]
Arithmetic = Literal["float", "integer"]
# float32 holds these, and their products, without overflow.
SAFE_MAGNITUDES = (1e-25, 1e25)
DOUBLE_BYTES = 2550
"""What libgcc adds for arithmetic on doubles."""
WEIGHT_COSTS = {"float32": (2, 8), "float16": (5, 22), "int8": (4, 16)}
"""The instructions that multiplying by one weight in a row takes, and their bytes."""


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


class InputFormat(NamedTuple):
    """How C holds the inputs."""

    one: int
    largest: float
    """They stop here, on both sides."""
    length: int


class Cost(NamedTuple):
    """Upper bounds for a Cortex-M4F with GCC at -O2, which the device tests hold to within a quarter."""

    flash_bytes: int
    """Of code and constants, with what they take from the C library."""
    instructions: int
    """For one prediction, on the row that takes the most."""


@dataclass(frozen=True)
class CPiece:
    """A kind's share of the C files, and its Cost. A pointer into one of its tables is `const FLASH T *`."""

    source: str
    flash_bytes: int
    stack_bytes: int = 0
    fields: Mapping[str, object] = field(default_factory=dict)
    """What it fills in of model.h and model.c."""
    header: str | None = None
    """A front's own share of the header, as a file of c/kernels/ that takes the same fields."""
    instructions: int = 0


@dataclass(frozen=True, eq=False)
class FrontEmitter(ABC):
    model: Model
    wide_columns: tuple[str, ...]
    """The columns whose values float32 cannot hold well enough."""
    doubles: bool = False
    """Whether float64 was asked for, though no column needs it."""

    @classmethod
    @abstractmethod
    def of(cls, model: Model) -> Self: ...

    @property
    def input_type(self) -> FloatType:
        return "float64" if self.wide_columns or self.doubles else "float32"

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

    def cost(self, encoded: bool) -> Cost:
        """`encoded` says whether any member reads the inputs."""
        piece = self.c("model")
        return Cost(piece.flash_bytes, piece.instructions)

    def for_c(self, asked: FloatType | None) -> Self:
        """With the input type that was asked for, or else the one that suits a microcontroller."""
        if asked not in (None, self.input_type):
            raise DataError(f"A {self.model.front.kind} model takes only {self.input_type} features.")
        return self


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

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        """A kind that budgets ask about often can answer without writing its text."""
        piece = cls.c(members)
        return Cost(piece.flash_bytes, piece.instructions)


@dataclass(frozen=True, eq=False)
class HeadEmitter(ABC):
    model: Model
    front: FrontEmitter

    @property
    def output_type(self) -> FloatType:
        return "float32"

    def sharpness(self, member: int) -> float:
        return 1.0

    def scoring_instructions(self, members: int, arithmetic: Arithmetic) -> int:
        """What `to_scores` takes for one of so many members."""
        return 0

    def onnx_scores(self, b: Builder, outputs: str) -> str:
        """What is fused, from the members' outputs [l·N, k]."""
        return outputs

    @abstractmethod
    def onnx(self, b: Builder, fused: str, features: str) -> dict[str, Port]:
        """The graph's outputs, by name and in order."""

    @abstractmethod
    def c(self, name: str) -> CPiece:
        """Defines `to_scores(outputs)`, `finish(fused, results)`, which gives the status, and `unit(output)`."""
