"""The nodes that compute a lowered model, from raw features to its outputs.

One row costs about as much for each node as for all the arithmetic, so a step that a model does not need
is left out, and whatever can act on the weights does so, in nodes that are folded when the file is loaded.
"""

import numpy as np

from elmedge_exporters.kinds.row import add_encoding
from elmedge_exporters.lowering import Lowered, LoweredMember
from elmedge_exporters.onnx.choquet import DOMAIN, FUNCTION, add_choquet
from elmedge_exporters.onnx_builder import Builder
from elmedge_exporters.rounding import Stored
from elmedge_runtime.model.model import Model

_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}


def add_model(b: Builder, lowered: Lowered, features: str, inline: bool) -> str:
    """Add the nodes from features [N, columns] to probabilities or predictions [N, k], the latest node's output."""
    model = lowered.reference
    inputs, gain = add_encoding(b, lowered, features, inline)
    row_gain = None if (gain == 1).all() else b.constant(gain[:, None], name="input.gain")
    outputs = [_member(b, member, f"member{i}", inputs, row_gain) for i, member in enumerate(lowered.members)]
    scores = outputs[0] if len(outputs) == 1 else b.op("Concat", *outputs, axis=0)
    if model.schema.task == "classification":
        fused = _fuse(b, model, b.op("Softmax", scores), inline)
        return b.op("LpNormalization", fused, p=1) if model.fusion.kind == "choquet" else fused
    fused, dtype = _fuse(b, model, scores, inline), lowered.output_type
    if dtype != "float32":
        fused = b.cast(fused, dtype)
    scaled = b.op("Mul", fused, b.constant(model.target_scale, dtype, "target.scale"))
    return b.op("Add", scaled, b.constant(model.target_center, dtype, "target.center"))


def _member(b: Builder, member: LoweredMember, name: str, inputs: str, row_gain: str | None) -> str:
    weights = _widened(b, member.weights, f"{name}.weights")
    if row_gain:
        weights = b.op("Mul", weights, row_gain)
    sums = b.op("Gemm", inputs, weights, b.constant(member.bias, name=f"{name}.bias"))
    hidden = b.op(_ACTIVATIONS[member.activation], sums)
    beta = _widened(b, member.beta, f"{name}.beta")
    return b.op("Gemm", hidden, beta, b.constant(member.intercept, name=f"{name}.intercept"))


def _widened(b: Builder, stored: Stored, name: str) -> str:
    """Cast and Mul, not DequantizeLinear, which onnxruntime rewrites into a lossy kernel."""
    matrix = b.constant(stored.values, stored.values.dtype, name)
    if stored.values.dtype != np.float32:
        matrix = b.cast(matrix)
    return matrix if stored.scale is None else b.op("Mul", matrix, b.constant(stored.scale))


def _fuse(b: Builder, model: Model, scores: str, inline: bool) -> str:
    """Members' scores [l·N, k] to [N, k]."""
    fusion, members, outputs = model.fusion, len(model.members), model.schema.n_outputs
    if fusion.kind == "none":
        return scores
    if fusion.kind == "vote":
        votes = b.op("Mul", b.op("Hardmax", scores), b.constant(members))
        scores = b.op("Div", b.op("Add", votes, scores), b.constant(members + 1))
    stacked = b.op("Reshape", scores, b.ints(members, -1, outputs))
    if fusion.kind != "choquet":
        return b.op("ReduceMean", stacked, axes=[0], keepdims=0)
    measure = b.constant(fusion.densities, name="fuzzy.densities"), b.constant(fusion.lam, name="fuzzy.lambda")
    if inline:
        return add_choquet(b, stacked, *measure, members, outputs)
    return b.op(FUNCTION, stacked, *measure, domain=DOMAIN)
