"""The nodes that compute a lowered model, from raw features to its outputs.

One row costs about as much for each node as for all the arithmetic, so a step that a model does not need
is left out, and whatever can act on the weights does so, in nodes that are folded when the file is loaded.
"""

from elmedge_exporters.emitters import Port
from elmedge_exporters.heads.classes.novelty import novelty_nodes
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.onnx.choquet import DOMAIN, FUNCTION, add_choquet
from elmedge_exporters.writing.onnx_builder import Builder
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.serve.session import CLASS_INDEX, EMBEDDING, NOVELTY


def add_model(b: Builder, lowered: Lowered, features: str, inline: bool) -> dict[str, Port]:
    """A model with no members yet gets the rest of its graph, with loose ends where they will go."""
    model = lowered.reference
    inputs = lowered.front.onnx(b, features)
    outputs = [member.onnx(b, f"member{i}", inputs) for i, member in enumerate(lowered.members)]
    outputs = outputs or [b.fresh_name() for _ in model.fusion.densities]
    joined, k, width = b.joined(outputs, 0), model.schema.n_outputs, model.schema.n_outputs + model.embedding_size
    scores = lowered.head.onnx_scores(b, b.slice(joined, 0, k) if model.embedding_size else joined)
    ports = lowered.head.onnx(b, _fuse(b, model.fusion, scores, k, inline), features)
    total = b.op("Sum", *outputs) if model.embedding_size and len(outputs) > 1 else joined
    if model.novelty:
        leading = b.slice(total, k, k + model.novelty.axes)
        shortfalls = b.slice(total, width - k, width) if model.novelty.scored else None
        novelty = novelty_nodes(b, model.novelty, leading, shortfalls, ports[CLASS_INDEX].value)
        ports[NOVELTY] = Port(novelty, "float32", ())
    if model.teaching:
        ports[EMBEDDING] = Port(b.slice(total, k, width), "float32", (model.embedding_size,))
    return ports


def _fuse(b: Builder, fusion: Fusion, scores: str, outputs: int, inline: bool) -> str:
    """Members' scores [l·N, k] to [N, k]."""
    members = len(fusion.densities)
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
