"""Teaching an updatable model new rows: add their sums to the old ones, and solve again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.solvers.ridge import CholeskyRidge
from elmedge.solvers.sums import Sums, accumulate
from elmedge.training.fusing import make_fusion
from elmedge.training.memory import Memory
from elmedge.training.passes import pieces
from elmedge.training.problem import Posing, coding_of, make_member, nodes_of
from elmedge.training.rows import TargetCoding, require_within_limits, state_bytes, weights_of
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError, ModelFileError
from elmedge_runtime.model.forward import Forward
from elmedge_runtime.model.fusion import fuse
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Column, Label, Schema

# A member's earlier merit counts as this many rows, so that an update of one row cannot zero a density.
_EARLIER_ROWS = 20
_SCORED_ROWS = 4096


@dataclass(frozen=True)
class Update:
    model: Model
    rows: int
    score: float
    """Accuracy or RMSE on the new rows, before learning from them."""
    member_scores: tuple[float, ...]
    new_classes: tuple[Label, ...]


def update_model(model: Model, blocks: Iterable[Dataset], forget: float = 1.0) -> Update:
    """Learn from blocks whose schemas are the model's, perhaps with more classes. Old rows count `forget` times."""
    if not 0 < forget <= 1:
        raise DataError(f"forget must be above 0 and at most 1, where 1 forgets nothing, not {forget!r}.")
    memory, forward = Memory.of(model), Forward(model)
    layers = [nodes_of(member) for member in model.members]
    schema, sums, by_class = model.schema, [old.faded(forget) for old in memory.sums], memory.class_weights
    rows, weight, losses = 0, 0.0, np.zeros((1 + len(layers), len(model.target_scale) or 1))
    for block in blocks:
        if block.schema.classes != schema.classes:
            places, k = _places(schema, block.schema), block.schema.n_outputs
            sizes = [len(nodes) for nodes in layers]
            require_within_limits(model.n_inputs, k, sizes, "Check the target column.", state_bytes(sizes, k))
            sums = [Sums(old.gram, _spread(old.cross, places, k, 0.0)) for old in sums]
            by_class = None if by_class is None else _spread(by_class, places, k, 1.0)
        schema = replace(block.schema, columns=_widened(schema.columns, block.features))
        rows, weight = rows + len(block), weight + float(weights_of(block).sum())
        for start in range(0, len(block), _SCORED_ROWS):
            losses += _losses(forward, block.take(slice(start, start + _SCORED_ROWS)))
        coding = TargetCoding(schema.n_outputs, model.target_center, model.target_scale)
        for piece in pieces(block, Posing(model.transforms, coding, by_class)):
            sums = [
                old + accumulate(nodes, piece.inputs, piece.targets, piece.weights)
                for old, nodes in zip(sums, layers, strict=True)
            ]
    if not weight:
        raise DataError("There are no rows to learn from, so the model is as it was.")

    losses /= weight
    share = rows / (rows + _EARLIER_ROWS)
    if schema.task == "classification":
        scores = 1 - losses[:, 0]
        merits = share * scores[1:] + (1 - share) * memory.merits
    else:
        scores = np.sqrt((losses * np.square(model.target_scale)).mean(axis=1))
        merits = 1 / np.maximum(share * losses[1:].mean(axis=1) + (1 - share) / memory.merits.clip(1e-12), 1e-12)
    density_sum = sum(model.fusion.densities) if model.fusion.lam else 1.0
    updated = replace(
        model,
        schema=schema,
        members=tuple(
            make_member(n, _solve(s, r, memory.intercept)) for n, s, r in zip(layers, sums, memory.ridges, strict=True)
        ),
        fusion=make_fusion(model.fusion.kind, merits, density_sum),
        training={
            **model.training,
            "rows": model.training.get("rows", 0) + rows,
            "validation": {
                "metric": "accuracy" if schema.task == "classification" else "rmse",
                "score": float(f"{scores[0]:.4g}"),
                "how": f"{rows:,} new rows, before learning from them",
            },
        },
        state=replace(memory, sums=tuple(sums), merits=merits, class_weights=by_class).to_state(),
    )
    known = set(_places(model.schema, schema).tolist())
    new_classes = tuple(label for i, label in enumerate(schema.classes) if i not in known)
    return Update(updated, rows, float(scores[0]), tuple(scores[1:].tolist()), new_classes)


def _solve(sums: Sums, ridge: float, intercept: bool) -> Floats:
    if not (np.isfinite(sums.gram).all() and np.isfinite(sums.cross).all()):
        raise DataError("The new rows hold values too large to learn from. Correct them, or mark them as missing.")
    try:
        return CholeskyRidge(sums, ridge, intercept).solution
    except np.linalg.LinAlgError:
        raise ModelFileError("The sums that this model keeps for updates are damaged. Train it again.") from None


def _places(old: Schema, new: Schema) -> Ints:
    """Where each of the old classes is among the new ones."""
    return np.array([new.class_vocabulary.code(label) for label in old.classes], dtype=np.int64)


def _spread(values: Floats, places: Ints, k: int, fill: float) -> Floats:
    """Values [..., old classes] moved to their places among k classes."""
    spread = np.full((*values.shape[:-1], k), fill)
    spread[..., places] = values
    return spread


def _widened(columns: tuple[Column, ...], features: Floats) -> tuple[Column, ...]:
    """The columns with ranges that take in the new rows, so that what was learned is not flagged as strange."""
    lows, highs = np.fmin.reduce(features, initial=np.inf).tolist(), np.fmax.reduce(features, initial=-np.inf).tolist()
    return tuple(
        replace(column, low=min(column.low, low), high=max(column.high, high)) if column.kind == "numeric" else column
        for column, low, high in zip(columns, lows, highs, strict=True)
    )


def _losses(forward: Forward, block: Dataset) -> Floats:
    """Weighted sums of mistakes [1 + l, 1] or of squared errors [1 + l, targets]: the ensemble's, then members'."""
    model, scores = forward.model, forward.scores(block.features)
    scores = np.concatenate([fuse(scores, model.fusion)[None], scores])
    if model.schema.task == "classification":
        losses = (_places(model.schema, block.schema)[scores.argmax(axis=2)] != block.targets)[..., None]
    else:
        losses = (scores - coding_of(model)(block.targets)) ** 2
    totals: Floats = weights_of(block) @ losses
    return totals
