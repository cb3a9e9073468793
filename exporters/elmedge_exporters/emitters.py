"""What the exporters need of each stage of a model: its nodes in an ONNX graph, and its piece of C.

    features ─ front ─▶ inputs ─ layer ─▶ blocks of nodes ─ readout ─▶ outputs ─ fusion, head ─▶ results

Targets compute in float32, or C in integers. Only a front may take another type, and only a head may give float64.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from elmedge_exporters.writing.c_tables import Structs
from elmedge_exporters.writing.c_template import Cost, CPiece, flash_bytes
from elmedge_exporters.writing.c_text import C_TYPES
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.device import Arithmetic as Arithmetic
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Layer, Precision
from elmedge_runtime.serve.stuck import NO_LIMIT, longest_runs, new_samples

FloatType = Literal["float32", "float64"]
InputType = Literal["float32", "float64", "int16"]
LayerT = TypeVar("LayerT", bound=Layer)
# float32 holds these, and their products, without overflow.
SAFE_MAGNITUDES = (1e-25, 1e25)
DOUBLE_BYTES = 2550
"""What libgcc adds for arithmetic on doubles."""


def learns(model: Model) -> bool:
    """Whether its C goes on learning. The state of other updatable models stays in the .elm file."""
    return model.schema.task == "anomaly" and bool(model.state)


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

    unit: int
    """The value that stands for 1."""
    largest: float
    """They stop here, on both sides."""


class Results(NamedTuple):
    """How the header speaks of a head's results."""

    noun: str
    macro: str
    """The end of the name of the macro that counts them."""
    entries: Sequence[str]
    returned: str
    """What the function that predicts returns."""


@dataclass(frozen=True, eq=False)
class FrontEmitter(ABC):
    model: Model
    wide_columns: tuple[str, ...] = ()
    """The columns whose values float32 cannot hold well enough."""
    asked_type: InputType | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model)

    @property
    def input_type(self) -> InputType:
        return self.asked_type or ("float64" if self.wide_columns else "float32")

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one row's features."""
        return self.model.schema.shape

    @cached_property
    def counts_per_unit(self) -> Floats:
        """What takes features in the units of training to those that the target is given."""
        return np.ones(1)

    def as_received(self, features: Floats) -> Array:
        """Features in the units of training, as the target is given them."""
        largest = np.finfo(self.input_type).max
        return features.clip(-largest, largest).astype(self.input_type)

    @property
    def streamed(self) -> Self:
        """The emitter whose input type is that of the samples that a sensor's driver gives."""
        return self

    @property
    def reference(self) -> Model:
        """The model that answers features in the units of training as the target does, once it is given them."""
        return self.model

    def lifelike(self, features: Floats) -> Floats:
        """Synthetic features, drawn in to what training saw. The cost of rounding is measured on these."""
        return features

    @abstractmethod
    def for_c(self, asked: InputType | None) -> Self:
        """With the input type that was asked for, or else the one that suits a microcontroller."""

    def around(self, members: Sequence["MemberEmitter"]) -> Self:
        """The emitter whose C is for these members, if their layers have a part in it."""
        return self

    @abstractmethod
    def onnx(self, b: Builder, features: str) -> GraphInputs: ...

    @abstractmethod
    def c(self, encoded: bool) -> CPiece:
        """Defines `encoded_type`, INPUTS and `int encode(features, inputs)`, which returns 0 or an error code.

        `encoded` says whether any member reads the inputs.
        """

    @abstractmethod
    def c_guard(self) -> CPiece:
        """Defines the public `check`."""

    def c_sensor_faults(self) -> CPiece:
        """Defines the struct `sensor`, and `int sensor_faults(sensor, features)`, for a listener."""
        schema = self.model.schema
        repeated, missing = (runs.astype(np.int32) for runs in longest_runs(schema, self.model.front))
        columns, length, new = len(repeated), math.prod(schema.shape[1:]), new_samples(schema)
        fields = {"columns": columns, "length": length, "new": new, "longest": NO_LIMIT}
        layout = [("faults_and_runs", np.int32, 1 + columns), ("latest", self.input_type, columns)]
        return CPiece(
            "fronts/sensor.c",
            fields,
            [Structs("longest_runs", "longest_runs", {"repeated": repeated, "missing": missing})],
            Cost(200, columns * (35 + 6 * new)),
            structs={"sensor": np.dtype(layout, align=True).itemsize},
        )

    def c_file_fields(self, prefix: str) -> dict[str, object]:
        """What every template may know of it. `predict` takes a pointer to the feature type."""
        sample, has_gaps = C_TYPES[self.input_type], self.input_type != "int16"
        return {"feature_type": sample, "sample_type": sample, "has_gaps": has_gaps, "takes_blocks": False}

    def c_listening(self) -> list[CPiece]:
        """More public functions, which may call the listener's."""
        return []

    def c_extras(self) -> list[CPiece]:
        """More public functions, which may call `predict`."""
        return []

    @abstractmethod
    def c_description(self) -> str:
        """The lines of the header's comment that describe the features."""


@dataclass(frozen=True, eq=False)
class LayerEmitter(ABC, Generic[LayerT]):
    layer: LayerT
    front: FrontEmitter

    @abstractmethod
    def onnx(self, b: Builder, name: str, inputs: GraphInputs) -> str:
        """H [N, m]. Its arrays are initializers whose names begin with `name`."""

    @abstractmethod
    def c(self, name: str) -> CPiece:
        """Defines `void NAME(const encoded_type *inputs, struct consumer *consumer)`.

        That gives every node once, in blocks and in any order, to `consume(consumer, first_node, nodes, count)`.
        The names of its tables begin with `name`. Its cost leaves out that of `consume`.
        """

    @property
    def blocks(self) -> int:
        """How many times its C calls `consume`."""
        return len(self.layer)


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
        """Defines `void KERNEL_run(index, features, inputs, outputs)` for a model's members of this kind.

        That writes READOUT_WIDTH outputs.
        """

    @classmethod
    def cost(cls, members: Sequence[Self]) -> Cost:
        """With the tables. A kind that budgets ask about often can answer without making them."""
        piece = cls.c(members)
        return piece.cost._replace(flash_bytes=flash_bytes(piece))


@dataclass(frozen=True, eq=False)
class ReadoutEmitter(MemberEmitter):
    """A member whose layer has an emitter of its own. Its C defines `struct consumer` and `consume` for that."""

    layer: LayerEmitter[Layer]

    @staticmethod
    def c_layers(members: Sequence["ReadoutEmitter"]) -> CPiece:
        """Defines `run_layer(index, inputs, consumer)`. It needs the layers' own pieces, and has their cost."""
        layers = [member.layer.c(f"layer_{index}") for index, member in enumerate(members)]
        cost = Cost(0, sum(each.cost.instructions for each in layers), max(each.cost.stack_bytes for each in layers))
        return CPiece("readouts/layers.c", {"layers": len(layers)}, cost=cost, needs=layers)


@dataclass(frozen=True, eq=False)
class HeadEmitter(ABC):
    model: Model
    front: FrontEmitter

    @property
    def output_type(self) -> FloatType:
        return "float32"

    @property
    @abstractmethod
    def results(self) -> Results: ...

    def sharpness(self, member: int) -> float:
        return 1.0

    def onnx_scores(self, b: Builder, outputs: str) -> str:
        """What is fused, from the members' outputs [l·N, k]."""
        return outputs

    @abstractmethod
    def onnx(self, b: Builder, fused: str, features: str) -> dict[str, Port]:
        """The graph's outputs, by name and in order."""

    def c_scores(self, members: int, arithmetic: Arithmetic) -> CPiece | None:
        """Defines `to_scores(outputs)`, unless outputs are fused as they are. Its instructions are for one member."""
        return None

    @abstractmethod
    def c(self) -> CPiece:
        """Defines `int finish(fused, results)`, which gives what `predict` returns."""

    def c_extras(self) -> list[CPiece]:
        """More public functions, which may call the members and `predict`."""
        return []


class IntegerFront(FrontEmitter):
    """Its C gives inputs within int16."""

    @property
    @abstractmethod
    def format(self) -> InputFormat: ...

    @abstractmethod
    def __call__(self, features: Array) -> Ints:
        """The inputs, in C's order, from features as C receives them."""


class IntegerLayer(LayerEmitter[LayerT]):
    """Its C gives nodes as int32, in units of 1 / NODE_ONE and within ±NODE_ONE."""

    front: IntegerFront

    @abstractmethod
    def __call__(self, inputs: Ints) -> Ints:
        """The nodes [n, m] that its C must give, bit for bit."""


class IntegerMember(MemberEmitter):
    """Its C gives outputs as int32, with OUTPUT_BITS of fraction and within LARGEST_OUTPUT."""

    front: IntegerFront

    @abstractmethod
    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        """The outputs [n, k] that its C must give, bit for bit."""
