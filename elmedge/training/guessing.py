"""Whether a model has learned anything: its held-out error beside that of always giving the same answer."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from elmedge.dataset import Dataset, Examples
from elmedge.tasks.objective import Objective
from elmedge.validation.dealing import alone_in_one_recording
from elmedge_runtime.arrays import Floats, Ints

_BATCHES, _STRETCHES, _FEWEST_GROUPS = 50, 20, 3
_FEWEST_IN_GROUP = 5
_CLEAR_GAIN = 0.25
"""A model that removes this share of the guess's error has learned something, on however few rows."""
_WIDE_MARGIN = 0.2
"""As a share of the guess's error."""


class _Contest(NamedTuple):
    """The mean errors [c] of a model and of guessing, and the 95% margins on the gain and on the model's error."""

    model: Floats
    guessed: Floats
    gain_margin: float
    error_margin: float

    @classmethod
    def of(cls, objective: Objective, outputs: Floats, held: Examples, batch: Ints) -> Self:
        both = np.array([outputs, np.broadcast_to(held.mean(held.targets), outputs.shape)])
        batches = [batch == i for i in np.unique(batch)]
        errors = np.array([objective.errors(both[:, rows], held.take(rows)).mean(axis=1) for rows in batches]).T
        shares = np.array([held.weights[rows].sum() for rows in batches]) / held.weights.sum()
        freedom = max(1, len(batches) - 1)

        def margin(values: Floats) -> float:
            deviations = shares * (values - shares @ values)
            return float(stdtrit(freedom, 0.975) * np.sqrt(deviations @ deviations * len(batches) / freedom))

        model, guessed = objective.errors(both, held)
        return cls(model, guessed, margin(errors[1] - errors[0]), margin(errors[0]))

    @property
    def won(self) -> bool:
        needed = min(_CLEAR_GAIN * self.guessed.mean(), self.gain_margin)
        return bool(self.guessed.mean() - self.model.mean() > needed or not self.guessed.any())


def warn_if_guessing(objective: Objective, outputs: Floats, held: Examples, rows: Dataset) -> None:
    """Warn unless fused outputs [n, k] beat the commonest class, or the mean, by more than chance would.

    `rows` are the held rows before encoding.
    """
    batch, groups = _batches(rows)
    contest, metric = _Contest.of(objective, outputs, held, batch), objective.metric
    if not contest.won and (evened := objective.evened(outputs, held)):
        contest, metric = _Contest.of(objective, *evened, batch), f"balanced {metric}"
    model, guessed, _, margin = contest
    if not contest.won:
        message = (
            f"The model is no better than guessing, within chance: its validation {metric} is "
            f"{objective.score(model):.4g}, and always giving the same answer scores {objective.score(guessed):.4g}. "
            "Check the target column and any warnings above, or add rows or more telling columns."
        )
    elif groups and margin > _WIDE_MARGIN * guessed.mean():
        worst = max(0.0, objective.score(model * (1 + margin / model.mean())))
        message = (
            f"The validation {metric} of {objective.score(model):.3g} rests on {groups:,} groups or recordings that "
            f"disagree, and they chose the members too. On new ones it may be {worst:.2g} or worse. Add more of them."
        )
    else:
        return
    warnings.warn(message, UserWarning, stacklevel=2)


def group_scores(objective: Objective, outputs: Floats, held: Examples, rows: Dataset) -> dict[str, list[float]]:
    """If whole groups were held out, the fact `groups`: how many were scored, and their lowest and highest score."""
    if rows.groups is None or alone_in_one_recording(rows.strata, rows.groups).all():
        return {}
    order = np.argsort(rows.groups, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(rows.groups[order])) + 1)
    scored = [group for group in groups if len(group) >= _FEWEST_IN_GROUP]
    scores = [float(f"{objective.score(objective.errors(outputs[group], held.take(group))):.4g}") for group in scored]
    return {"groups": [len(scores), min(scores), max(scores)]} if len(scores) > 1 else {}


def _batches(rows: Dataset) -> tuple[Ints, int]:
    """Each row's batch [n], with rows that are alike together; and the number of groups, if the batches are those."""
    count = len(rows)
    if rows.groups is not None and not alone_in_one_recording(rows.strata, rows.groups).any():
        names, codes = np.unique(rows.groups, return_inverse=True)
        if len(names) >= _FEWEST_GROUPS:
            return codes % _BATCHES, len(names)
    if (order := rows.times if rows.ends is None else rows.ends) is not None:
        return order.argsort().argsort() * _STRETCHES // count, 0
    return np.random.default_rng(0).permutation(count) % _BATCHES, 0
