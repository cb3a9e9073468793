"""What it means for an export to agree with its float64 model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Bools, Floats, Ints
from elmedge_runtime.model.model import Model

TOLERANCE = 1e-4
TIE_MARGIN = 2e-4
EMBEDDING_TOLERANCE = 1e-2
"""For a novelty or an embedding, as a share of its size, or of 1 if it is smaller."""
_CHECKED_ROWS = 1024


class ParityError(RuntimeError):
    """An export whose results differ from its model's by more than parity allows."""


@dataclass(frozen=True)
class Parity:
    rows: int
    max_error: float
    """In probability, or for regression in standard deviations of the target."""
    label_mismatches: int
    """Among the rows whose top two classes are not tied."""
    exempt_rows: int
    """Rows left out because a member's own vote is a tie."""

    @property
    def passed(self) -> bool:
        return self.max_error <= TOLERANCE and self.label_mismatches == 0


def checked_rows(model: Model, features: Floats | None) -> Floats:
    """The rows [n, columns] that every export is checked on: synthetic ones, and then any `features`."""
    rows = model.synthetic(_CHECKED_ROWS)
    return rows if features is None else np.vstack([rows, features])


def measure_parity(
    model: Model, features: Floats, outputs: Floats, class_index: Ints | None = None, bounds: Sequence[Floats] = ()
) -> Parity:
    """Compare a target's outputs [n, k], labels [n] and error bars for features [n, columns] with the model's own."""
    expected, head, held = model(features), model.head, held_rows(model, features)
    outputs = outputs.reshape(expected.shape)  # A graph's score has no axis of its own.
    expected_bounds = list(head.bounds(features, expected).values()) if len(bounds) else []
    errors = np.abs(np.array([outputs, *bounds]) - np.array([expected, *expected_bounds])).max(axis=0) / head.units
    errors[~np.isfinite(errors)] = np.inf
    labels, mismatches = head.classify(expected), 0
    if labels is not None:
        given = head.classify(outputs) if class_index is None else class_index
        mismatches = int((held & (head.margins(expected) > TIE_MARGIN) & (given != labels)).sum())
    return Parity(len(features), float(errors[held].max(initial=0.0)), mismatches, int((~held).sum()))


def total_parity(parts: Sequence[Parity]) -> Parity:
    return Parity(
        sum(part.rows for part in parts),
        max(part.max_error for part in parts),
        sum(part.label_mismatches for part in parts),
        sum(part.exempt_rows for part in parts),
    )


def held_rows(model: Model, features: Floats) -> Bools:
    """Which of the rows [n, columns] parity applies to: all but those where a member's own vote is a tie."""
    if model.fusion.kind != "vote":
        return np.ones(len(features), dtype=bool)
    return model.fusion.margins(model.scores(features)) > TIE_MARGIN


def require_parity(parity: Parity, target: str) -> None:
    if not parity.passed:
        raise ParityError(
            f"The {target} differs from the model by {parity.max_error:.2g} (at most {TOLERANCE:g} is allowed), "
            f"with {parity.label_mismatches} of {parity.rows} labels changed, so nothing was written. "
            "The usual cause is output weights too large for float32: train with a smaller --C, or leave it out."
        )


def require_guard_parity(
    model: Model, features: Floats, novelty: Floats | None, embedding: Floats | None, target: str
) -> None:
    """Hold a target's novelty [n] and embedding [n, e] to the model's. The novelty jumps where two classes tie."""
    if novelty is None and embedding is None:
        return
    expected = model.answers(features)
    rows = held_rows(model, features) & (model.head.margins(expected.outputs) > TIE_MARGIN)
    for name, given, wanted in (("novelty", novelty, expected.novelty), ("embedding", embedding, expected.embedding)):
        if given is not None and wanted is not None:
            errors, sizes = (np.linalg.norm(a.reshape(len(rows), -1), axis=1) for a in (given - wanted, wanted))
            if not (error := (errors / sizes.clip(1))[rows].max(initial=0)) <= EMBEDDING_TOLERANCE:
                raise ParityError(
                    f"The {target}'s {name} differs from the model's by {error:.2g}, so nothing was written."
                )
