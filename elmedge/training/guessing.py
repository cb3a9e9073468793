"""Whether a model has learned anything: its held-out error beside that of always giving the same answer."""

import warnings

import numpy as np

from elmedge.dataset import Examples
from elmedge.tasks.objective import Objective
from elmedge_runtime.arrays import Floats

_BATCHES = 50
_CLEAR_GAIN = 0.25
"""A model that removes this share of the guess's error has learned something, on however few rows."""


def warn_if_guessing(objective: Objective, outputs: Floats, held: Examples) -> None:
    """Warn unless fused outputs [n, k] beat the commonest class, or the mean, by more than chance would."""
    guesses = np.broadcast_to(held.mean(held.targets), outputs.shape)
    own, guessed = objective.errors(outputs, held), objective.errors(guesses, held)
    if own.mean() <= (1 - _CLEAR_GAIN) * guessed.mean() or not guessed.any():
        return
    # The gain's standard error, from batches of rows, since an objective gives only mean errors.
    batches = np.array_split(np.random.default_rng(0).permutation(len(held)), min(_BATCHES, len(held)))
    gains = [
        held.weights[rows].sum()
        * (objective.errors(guesses[rows], part) - objective.errors(outputs[rows], part)).mean()
        for rows, part in zip(batches, map(held.take, batches), strict=True)
    ]
    if np.mean(gains) <= 2 * np.std(gains) / np.sqrt(len(gains)):
        warnings.warn(
            f"The model is no better than guessing, within chance: its validation {objective.metric} is "
            f"{objective.score(own):.4g}, and always giving the same answer scores {objective.score(guessed):.4g}. "
            "Check the target column and any warnings above, or add rows or more telling columns.",
            UserWarning,
            stacklevel=2,
        )
