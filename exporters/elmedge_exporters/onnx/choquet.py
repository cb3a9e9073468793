"""The Choquet integral under a λ-measure, in standard ONNX operators.

    C(h) = Σᵢ hᵢ · exp( log gᵢ + Σ_{j ranked above i} log(1 + λ·gⱼ) )

Nodes that depend on the densities and λ alone are folded when the file is loaded.
"""

from itertools import combinations

import numpy as np
from onnx import FunctionProto, helper

from elmedge_exporters.writing.onnx_builder import OPSET, Builder

DOMAIN, DOMAIN_VERSION, FUNCTION = "ai.elmedge", 1, "ChoquetIntegral"
_MOST_PAIRWISE = 8
# HardSigmoid this steep is a step, which onnxruntime fuses into the Gemm before it, unlike Greater and Cast.
_STEP = 1e30


def choquet_function(members: int, outputs: int) -> FunctionProto:
    """ChoquetIntegral(scores [l, N, k], densities [l], lambda) -> [N, k], for this l and k."""
    body, inputs = Builder(in_function=True), ("scores", "densities", "lambda")
    fused = body.rename(add_choquet(body, *inputs, members, outputs), "fused")
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_function(DOMAIN, FUNCTION, inputs, [fused], body.nodes, opsets)


def add_choquet(b: Builder, scores: str, densities: str, lam: str, members: int, outputs: int) -> str:
    """Add the integral's own nodes: scores [l, N, k] to [N, k]."""
    if members == 2:
        return _one_pair(b, scores, densities, lam)
    flat = b.op("Reshape", scores, b.ints(members, -1))
    form = _pairwise if members <= _MOST_PAIRWISE else _sorted
    return b.op("Reshape", form(b, flat, densities, lam, members), b.ints(-1, outputs))


def _logs(b: Builder, densities: str, lam: str) -> tuple[str, str]:
    """log g and log(1 + λ·g)."""
    return b.op("Log", densities), b.op("Log", b.op("Add", b.op("Mul", densities, lam), 1))


def _one_pair(b: Builder, scores: str, densities: str, lam: str) -> str:
    """Scores [2, N, k] to [N, k] in fewer nodes: the sum comes to g₁·h₁ + g₂·h₂ + λ·g₁·g₂·min(h₁, h₂)."""
    masses = b.op("Concat", densities, b.op("Mul", b.op("ReduceProd", densities), lam), axis=0)
    terms = b.op("Concat", scores, b.op("ReduceMin", scores, axes=[0]), axis=0)
    return b.op("ReduceSum", b.op("Mul", terms, b.op("Unsqueeze", masses, b.ints(1, 2))), b.ints(0), keepdims=0)


def _pairwise(b: Builder, scores: str, densities: str, lam: str, members: int) -> str:
    """Scores [l, M] to [M]. The exponent is linear in the comparisons [h_q > h_p] of the pairs p < q."""
    pairs = np.array([np.eye(members)[p] - np.eye(members)[q] for p, q in combinations(range(members), 2)])
    signs = b.constant(pairs.T)  # [l, pairs]: 1 at p, -1 at q
    log_density, log_factor = _logs(b, b.unsqueeze(densities), lam)
    # With no comparison true, members rank by index. When q overtakes p, p gains q's factor and q loses p's.
    in_index_order = b.op("Add", log_density, b.op("CumSum", log_factor, b.constant(0, np.int64), exclusive=1))
    partner = b.op("Sub", b.op("Gemm", log_factor, b.op("Abs", signs), transA=1), log_factor)
    differences = b.op("Gemm", b.op("Neg", b.op("Transpose", signs)), scores)
    overtakes = b.op("HardSigmoid", differences, alpha=_STEP, beta=0.0)
    weights = b.op("Exp", b.op("Gemm", b.op("Mul", signs, partner), overtakes, in_index_order))
    return b.op("ReduceSum", b.op("Mul", weights, scores), b.ints(0), keepdims=0)


def _sorted(b: Builder, scores: str, densities: str, lam: str, members: int) -> str:
    """Scores [l, M] to [M], for ensembles whose pairwise tables, which grow as l³, would be too large."""
    log_density, log_factor = _logs(b, densities, lam)
    # One column of padding, since TopK on an empty batch kills onnxruntime up to 1.30.
    padded = b.op("Pad", scores, b.ints(0, 0, 0, 1))
    ranked, order = b.op_many("TopK", (padded, b.ints(members)), 2, axis=0)
    above = b.op("CumSum", b.op("Gather", log_factor, order), b.constant(0, np.int64), exclusive=1)
    weights = b.op("Exp", b.op("Add", b.op("Gather", log_density, order), above))
    first = b.ints(0)
    return b.op("Slice", b.op("ReduceSum", b.op("Mul", weights, ranked), first, keepdims=0), first, b.ints(-1))
