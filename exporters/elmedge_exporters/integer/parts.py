"""What a kind's emitter must add, to offer integer arithmetic."""

from abc import abstractmethod

from elmedge_exporters.emitters import FrontEmitter, MemberEmitter
from elmedge_runtime.arrays import Floats, Ints


class IntegerFront(FrontEmitter):
    """Its C gives inputs as int16."""

    @property
    @abstractmethod
    def step(self) -> float:
        """What 1 in an input is worth."""

    @property
    @abstractmethod
    def largest(self) -> int:
        """Inputs stop here, on both sides."""

    @abstractmethod
    def __call__(self, features: Floats) -> Ints:
        """The inputs, in C's order, from features of the type that C takes."""


class IntegerMember(MemberEmitter):
    """Its C gives outputs as int32, with OUTPUT_BITS of fraction and within LARGEST_OUTPUT."""

    front: IntegerFront

    @abstractmethod
    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        """Its outputs [n, k]."""
