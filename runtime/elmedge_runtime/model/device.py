"""The device that a model was trained to fit, which exports follow."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Literal, get_args

from elmedge_runtime.model import fields
from elmedge_runtime.model.fields import Document

Arithmetic = Literal["float", "integer"]
_LIMITS = ("max_size", "max_flash", "max_instructions", "max_ram")


@dataclass(frozen=True)
class Device:
    """The limits on C hold with this arithmetic and input type. No answer in Python or ONNX depends on any of it."""

    arithmetic: Arithmetic = "float"
    input_type: Literal["int16"] | None = None
    """None leaves it to the export."""
    max_size: int | None = None
    """Of the ONNX file."""
    max_flash: int | None = None
    max_instructions: int | None = None
    max_ram: int | None = None

    @classmethod
    def read(cls, entry: Document) -> Device:
        arithmetic = fields.choice(entry, "arithmetic", get_args(Arithmetic), "float")
        input_type = fields.choice(entry, "input_type", ("int16",)) if "input_type" in entry else None
        return cls(arithmetic, input_type, **{key: fields.get(entry, key, int) for key in _LIMITS if key in entry})

    def describe(self) -> Document:
        return {key: value for key, value in asdict(self).items() if value not in (None, "float")}
