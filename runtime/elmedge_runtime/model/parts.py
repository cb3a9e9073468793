"""What each part of a model must be able to do. A kind is a frozen dataclass that derives from one of these.

    features ─ Front ─▶ inputs ─ Layer ─▶ hidden nodes ─ Readout ─▶ a member's outputs ─ Head, fusion ─▶ outputs

Shapes use n rows, d inputs, m nodes in a member, l members, and k classes or targets.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

import numpy as np

from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.schema import Label, Schema

Precision = Literal["float32", "float16", "int8"]
Load = Callable[[str, tuple[int, ...]], Floats]
"""Gives the part's array of this name from a file, if it is finite and has this shape."""


class Part:
    kind: ClassVar[str]

    def describe(self) -> Document:
        """Its keys in a file's document, from which `read` makes it again."""
        return {}


class Front(Part, ABC):
    """From features in raw units, with category codes and NaN for missing, to the inputs that layers see."""

    exact_type: ClassVar[str] = "float64"
    """The narrowest that holds its inputs exactly. Training computes H in it."""

    @classmethod
    @abstractmethod
    def read(cls, document: Document, schema: Schema) -> Front: ...

    @property
    @abstractmethod
    def n_inputs(self) -> int: ...

    @abstractmethod
    def __call__(self, features: Floats) -> Floats:
        """Inputs [n, d] in float64."""

    @abstractmethod
    def synthetic(self, schema: Schema, count: int, seed: int = 0) -> Floats:
        """Features for checking an export, some with gaps. They never come from training rows."""

    @abstractmethod
    def spreads(self, schema: Schema) -> Floats:
        """About how far each column [columns] must move to matter."""

    def typical(self, schema: Schema) -> Floats | None:
        """The row [columns] that explanations compare others with, unless the middle of the probes will do."""
        return None

    @property
    def width(self) -> int:
        """The inputs that count against the limit on them."""
        return self.n_inputs

    def widened(self, features: Floats) -> Front:
        """The same function, whose guards also know these features as ordinary."""
        return self

    def seeded(self, seeds: Sequence[int]) -> Floats | None:
        """The made-up features that seeds stand for, if this kind's are too large for a file to hold as probes."""
        return None


class Weighted(Part):
    """A part whose array fields are stored in the file, under their own names."""

    matrices: ClassVar[tuple[str, ...]] = ()
    """The arrays that exports store at the model's precision. The others stay float32."""

    def arrays(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


class Layer(Weighted, ABC):
    """Hidden nodes: chosen once, and never moved by a gradient."""

    reads_features: ClassVar[bool] = False
    """Whether it is given the raw features in place of the front's inputs."""

    @classmethod
    @abstractmethod
    def read(cls, entry: Document, load: Load, front: Front, nodes: int) -> Layer: ...

    @abstractmethod
    def __len__(self) -> int:
        """The number of nodes."""

    @property
    def width(self) -> int:
        """About how many values one row takes on its way through, by which batches are cut into blocks."""
        return len(self)

    @abstractmethod
    def __call__(self, inputs: Floats) -> Floats:
        """H [n, m], in the inputs' precision."""

    def fill(self, transposed: Floats, inputs: Floats) -> None:
        """Write Hᵀ into a float32 array [m, n]."""
        transposed[...] = self(inputs).T

    def scaled(self, factors: Floats) -> Layer | None:
        """A layer whose nodes give positive factors [m] times what these do, if this kind has one."""
        return None

    def narrowed(self) -> Layer:
        """The layer for float32 features, with whatever stands in for one rounded alike."""
        return self


class Readout(Weighted, ABC):
    roundable: ClassVar[bool] = True
    """Whether its weights may be stored in fewer bits."""

    @classmethod
    @abstractmethod
    def read(cls, entry: Document, load: Load, layer: Layer, outputs: int) -> Readout: ...

    @abstractmethod
    def __call__(self, hidden: Floats) -> Floats:
        """A member's outputs [n, k], in H's precision."""


class Head(Part, ABC):
    """What a task makes of its members' outputs. Its kind is the task's name. Both kinds of file describe it."""

    port: ClassVar[str]
    """The name of its outputs in an ONNX graph."""
    answer: ClassVar[str] = "value"
    """The field of a Prediction that holds its outputs, unless they are the probabilities of classes."""

    @classmethod
    @abstractmethod
    def read(cls, document: Document, schema: Schema, members: int) -> Head: ...

    @property
    def units(self) -> Floats:
        """What an error in each output is measured in, [k] or [1]."""
        return np.ones(1)

    def calibrated(self, outputs: Floats) -> Floats:
        """The members' outputs [l, n, columns] on a common scale, as exports compute them."""
        return outputs

    def scores(self, outputs: Floats) -> Floats:
        """What is fused, from the members' outputs [l, n, k]."""
        return outputs

    @abstractmethod
    def __call__(self, fused: Floats) -> Floats:
        """The model's outputs [n, k]."""

    def labels(self, schema: Schema) -> tuple[Label, ...]:
        return schema.classes

    def classify(self, outputs: Floats) -> Ints | None:
        """Each row's index [n] in the labels, if the task has any."""
        return None

    def margins(self, outputs: Floats) -> Floats:
        """How far each row [n] is from being classified otherwise."""
        return np.full(len(outputs), np.inf)

    @property
    def promises(self) -> bool:
        """Whether it was set to a recall or a coverage, which holds only for the members that it was set with."""
        return False

    def bounds(self, features: Floats, outputs: Floats) -> dict[str, Floats]:
        """Error bars [n, k] around the outputs for these features, by their names in an ONNX graph."""
        return {}

    def evidence(self, outputs: Floats, answers: Floats) -> Floats:
        """What explanations account for: how strongly outputs [n, k] say what the answers [n, k] said, [n, c]."""
        return outputs

    def renumbered(self, places: Ints) -> Head:
        """The head for a schema that has its classes at these places [k], among new ones."""
        return self
