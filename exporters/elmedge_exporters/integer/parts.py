"""What a kind's emitter must add, to offer integer arithmetic."""

from abc import abstractmethod

from elmedge_exporters.emitters import FrontEmitter, InputFormat, MemberEmitter
from elmedge_runtime.arrays import Floats, Ints


class IntegerFront(FrontEmitter):
    """Its C gives inputs as int16."""

    @property
    @abstractmethod
    def format(self) -> InputFormat: ...

    @abstractmethod
    def __call__(self, features: Floats) -> Ints:
        """The inputs, in C's order, from features of the type that C takes."""


class IntegerMember(MemberEmitter):
    """Its C gives outputs as int32, with OUTPUT_BITS of fraction and within LARGEST_OUTPUT."""

    front: IntegerFront

    @abstractmethod
    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        """Its outputs [n, k]."""
