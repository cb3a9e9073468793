"""Exporting the unknown guard. elmedge_runtime/model/embedding.py is its reference."""

from pathlib import Path

import numpy as np

from elmedge_exporters.writing.c_tables import Numbers
from elmedge_exporters.writing.c_template import Cost, CPiece, PublicFunction
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.embedding import Novelty

_HERE = Path(__file__).parent
_CODE_BYTES, _SHORTFALL_BYTES, _FRAME_BYTES = 530, 32, 48


def novelty_nodes(b: Builder, guard: Novelty, embedding: str, shortfalls: str | None, class_index: str) -> str:
    """[N], from the embedding's first axes [N, a], and its shortfalls [N, k] if it has them."""
    means, factors = (
        b.op("Gather", b.narrow(values, f"novelty.{name}"), class_index) for name, values in guard.arrays().items()
    )
    away = b.op("Unsqueeze", b.op("Sub", embedding, means), b.ints(2))
    terms = b.op("MatMul", factors, away)
    if shortfalls:
        named = b.op("GatherElements", shortfalls, b.op("Unsqueeze", class_index, b.ints(1)), axis=1)
        terms = b.op("Concat", terms, b.op("Unsqueeze", b.op("Relu", named), b.ints(2)), axis=1)
    return b.op("ReduceL2", terms, axes=[1, 2], keepdims=0)


def novelty_piece(guard: Novelty, embedding_size: int) -> CPiece:
    triangles = guard.factors[(..., *np.tril_indices(guard.axes))]
    return CPiece(
        _HERE / "novelty.c",
        {"axes": guard.axes, "scored": guard.scored},
        [
            Numbers("novelty_means", guard.means.astype(np.float32)),
            Numbers("novelty_triangles", triangles.astype(np.float32)),
        ],
        Cost(_CODE_BYTES + _SHORTFALL_BYTES * guard.scored, 60 + 8 * triangles.shape[1] + 12 * guard.axes),
        header=_HERE / "novelty.h",
        functions=[PublicFunction("novelty", _FRAME_BYTES + 4 * embedding_size, "predict")],
    )
