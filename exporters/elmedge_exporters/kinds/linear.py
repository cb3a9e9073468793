"""Exporting a linear readout, for layers whose kernels give one node after another."""

from typing import cast

import numpy as np

from elmedge_exporters.c_text import array
from elmedge_exporters.emitters import MemberEmitter
from elmedge_exporters.onnx_builder import Builder
from elmedge_exporters.rounding import Stored, store_scaled
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.linear import Linear


def onnx_readout(b: Builder, emitter: MemberEmitter, name: str, hidden: str) -> str:
    beta, intercept = sharpened(emitter)
    return b.op("Gemm", hidden, b.widened(beta, f"{name}.beta"), b.constant(intercept, name=f"{name}.intercept"))


def c_readout(emitter: MemberEmitter, name: str) -> tuple[list[str], list[str]]:
    """The tables of β, its scales and the intercept, and their names."""
    beta, intercept = sharpened(emitter)
    names = [f"{name}_{part}" for part in ("beta", "scale", "intercept")]
    arrays = [beta.values.ravel(), beta.scales(), intercept]
    return list(map(array, ("weight_type", "float", "float"), names, arrays)), names


def sharpened(emitter: MemberEmitter) -> tuple[Stored, Floats]:
    readout = cast(Linear, emitter.member.readout)
    beta = store_scaled(readout.beta, emitter.sharpness, emitter.precision)
    return beta, (readout.intercept * emitter.sharpness).astype(np.float32)
