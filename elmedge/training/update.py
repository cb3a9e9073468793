"""Teaching an updatable model new rows: add their sums to the old ones, and solve the readouts again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from elmedge.dataset import Dataset
from elmedge.examples.tilt import tilted_as_trained
from elmedge.fusion.measure import make_fusion
from elmedge.ranges import widened
from elmedge.search.budget import require_within_limits
from elmedge.solvers.ridge import CholeskyRidge
from elmedge.solvers.sums import Sums, accumulate
from elmedge.tasks import OBJECTIVES
from elmedge.training.embedding import GuardSums
from elmedge.training.encoder import Encoder
from elmedge.training.facts import score_facts
from elmedge.training.fingerprints import Fingerprint
from elmedge.training.promises import latest_rows, renewed
from elmedge.training.state import UpdateState
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError, ModelFileError
from elmedge_runtime.files.document import stale_warning
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.schema import Label, Schema

_UNWEIGHTED = "Earlier rows had weights, and each new row got a weight of 1. To weight them, give --sample-weight."
_REPEATED = (
    "The model has already learned these rows, or many of them. They now count twice, and its score on them "
    "flatters it, so that is not recorded."
)


@dataclass(frozen=True)
class Update:
    model: Model
    rows: int
    metric: str
    score: float
    """On the new rows, before learning from them."""
    member_scores: tuple[float, ...]
    new_classes: tuple[Label, ...]
    warnings: tuple[str, ...]
    set_aside: int = 0
    """How many of the rows a detector took for faults, and did not learn."""


def update_model(model: Model, blocks: Iterable[Dataset], forget: float = 1.0) -> Update:
    """Learn from blocks whose schemas are the model's, perhaps with more classes. Old rows count `forget` times."""
    state, layers = UpdateState.of(model), [member.layer for member in model.members]
    schema, sums, by_class = model.schema, [old.faded(forget) for old in state.sums], state.class_weights
    rows, weight, weighted, errors = 0, 0.0, False, np.zeros(1)
    fingerprint, front, latest = Fingerprint(state.lots), model.front, None
    guard = GuardSums.of(model, forget) if model.novelty else None
    for block in blocks:
        latest = latest_rows(latest, block) if model.head.promises else None
        fingerprint.add(block)
        if block.schema.classes != schema.classes:
            nodes, k = [len(layer) for layer in layers], block.schema.n_outputs
            require_within_limits(model.front.width, k, nodes, "Check the target column.", updatable=True)
            sums = [Sums(old.gram, _spread(old.cross, schema, block.schema, 0.0)) for old in sums]
            by_class = None if by_class is None else _spread(by_class, schema, block.schema, 1.0)
        rows, weighted = rows + len(block), weighted or block.weights is not None
        block = tilted_as_trained(block, model, rows)
        schema = replace(block.schema, columns=widened(schema.columns, block.features))
        front = front.widened(block.features)
        objective = OBJECTIVES[schema.task].resumed(replace(model, schema=schema), by_class)
        for piece in Encoder(model.front, objective).pieces(block):
            if more := float(piece.weights.sum()):
                outputs = np.array([member(piece.inputs) for member in model.members])
                scores = model.head.scores(outputs[..., : model.schema.n_outputs])
                if guard:
                    embedding = model.head.calibrated(outputs[..., model.schema.n_outputs :]).sum(axis=0)
                    guard = guard.with_rows(embedding, piece.targets.argmax(axis=1), schema.n_outputs)
                scores = _spread(np.concatenate([model.fusion(scores)[None], scores]), model.schema, schema, 0.0)
                errors, weight = errors + more * objective.errors(scores, piece), weight + more
                sums = [old + accumulate(layer, piece) for old, layer in zip(sums, layers, strict=True)]
    if not weight:
        raise DataError("There are no rows to learn from, so the model is as it was.")

    def solved(totals: Iterable[Sums]) -> tuple[Member, ...]:
        readouts = (_solve(total, ridge, state.intercept) for total, ridge in zip(totals, state.ridges, strict=True))
        # The columns that give the embedding stay as they are.
        kept = (cast(Linear, member.readout).solution[:, model.schema.n_outputs :] for member in model.members)
        solutions = (np.hstack([readout.solution, columns]) for readout, columns in zip(readouts, kept, strict=True))
        return tuple(map(Member, layers, map(Linear.of, solutions)))

    def without(left_out: Dataset) -> Model:
        examples = Encoder(model.front, objective)(left_out)
        parts = (accumulate(layer, examples).faded(-1) for layer in layers)
        return replace(updated, members=solved(total + part for total, part in zip(sums, parts, strict=True)))

    score, *member_scores = map(objective.score, errors / weight)
    # Each density keeps its fitted value, and moves only as its member's merit over all the rows does.
    repeated = fingerprint.repeats
    merits = objective.blend(
        state.merits, objective.merits(errors[1:] / weight), 0 if repeated else weight / sums[0].weight
    )
    densities = np.array(model.fusion.densities) * merits.clip(1e-12) / state.merits.clip(1e-12)
    fusion = make_fusion(model.fusion.kind, densities, sum(model.fusion.densities) if model.fusion.lam else 1.0)
    head, stale = model.head.renumbered(_places(model.schema, schema)), model.head.promises
    facts = {**model.training, "rows": model.training.get("rows", 0) + rows} | ({"stale": True} if stale else {})
    if not repeated:
        facts["update"] = {**score_facts(objective.metric, score), "rows": rows}
    state = replace(state, sums=tuple(sums), merits=merits, class_weights=by_class, lots=fingerprint.lots)
    arrays = replace(state, weighted=state.weighted or weighted).arrays()
    updated = replace(
        model, schema=schema, front=front, members=solved(sums), fusion=fusion, head=head, training=facts, state=arrays
    )
    if guard:
        updated = guard.fitted(updated)
    if latest is not None and not repeated:
        updated = renewed(updated, latest, without) or updated
    new_classes = tuple(label for label in schema.classes if model.schema.class_vocabulary.code(label) is None)
    unweighted = state.weighted and not weighted
    doubts = (_REPEATED if repeated else None, _UNWEIGHTED if unweighted else None, stale_warning(updated.training))
    warnings = tuple(filter(None, doubts))
    return Update(updated, rows, objective.metric, score, tuple(member_scores), new_classes, warnings)


def _solve(sums: Sums, ridge: float, intercept: bool) -> Linear:
    if not (np.isfinite(sums.gram).all() and np.isfinite(sums.cross).all()):
        raise DataError("The new rows hold values too large to learn from. Correct them, or mark them as missing.")
    try:
        return Linear.of(np.ascontiguousarray(CholeskyRidge(sums, ridge, intercept).solution))
    except np.linalg.LinAlgError:
        raise ModelFileError("The sums that this model keeps for updates are damaged. Train it again.") from None


def _places(old: Schema, new: Schema) -> Ints:
    """Where each of the old classes is among the new ones."""
    return np.array([new.class_vocabulary.code(label) for label in old.classes], dtype=np.int64)


def _spread(values: Floats, old: Schema, new: Schema, fill: float) -> Floats:
    """Values [..., old classes] moved to their places among the new classes."""
    if old.classes == new.classes:
        return values
    spread = np.full((*values.shape[:-1], new.n_outputs), fill)
    spread[..., _places(old, new)] = values
    return spread
