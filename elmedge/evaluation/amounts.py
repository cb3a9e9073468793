"""A regression's scores."""

from typing import Any

import numpy as np

from elmedge.dataset import Dataset
from elmedge.evaluation.scores import Metric, Scores, share
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.schema import Schema

_SAMPLED_ROWS = 1_500


class AmountScores(Scores):
    def __init__(self, schema: Schema) -> None:
        self.targets = schema.targets
        one = len(self.targets) == 1
        self.metric = Metric("rmse", "RMSE", False) if one else Metric("scaled_rmse", "RMSE ÷ spread", False)
        self.rows = 0
        self.sample: Floats = np.empty((0, 2, schema.n_outputs))
        """The true and predicted values of a bounded number of rows, drawn evenly from all."""
        self._lots, self._rng = np.empty(0), np.random.default_rng(0)
        self._squared, self._absolute, self._mean, self._variation = np.zeros((4, schema.n_outputs))
        self._origin = np.zeros(schema.n_outputs)

    def add(self, rows: Dataset, predictions: Floats) -> None:
        """Count predictions [n, targets]."""
        errors, before = predictions - rows.targets, self.rows
        self.rows += len(rows)
        self._squared += (errors**2).sum(axis=0)
        self._absolute += np.abs(errors).sum(axis=0)
        # Measured from the first row and merged around the means, the variation of 1.7e9 ± 10 keeps its digits,
        # and that of a constant is exactly 0.
        if not before:
            self._origin = rows.targets[0].copy()
        truth = rows.targets - self._origin
        shift = truth.mean(axis=0) - self._mean
        self._variation += len(rows) * (truth.var(axis=0) + shift**2 * before / self.rows)
        self._mean += shift * len(rows) / self.rows
        lots = np.concatenate([self._lots, self._rng.random(len(rows))])
        kept = np.argsort(lots)[:_SAMPLED_ROWS]
        self._lots = lots[kept]
        self.sample = np.concatenate([self.sample, np.stack([rows.targets, predictions], axis=1)])[kept]

    @property
    def rmse(self) -> Floats:
        """[targets]"""
        errors: Floats = np.sqrt(self._squared / self.rows)
        return errors

    def headline(self, units: Floats) -> float:
        return float(np.sqrt(np.mean((self.rmse / units if len(self.targets) > 1 else self.rmse) ** 2)))

    def summary(self) -> dict[str, Any]:
        return {
            "targets": [
                {
                    "target": name,
                    "rmse": float(self.rmse[i]),
                    "mae": float(self._absolute[i] / self.rows),
                    "r2": share(self._variation[i] - self._squared[i], self._variation[i]),
                }
                for i, name in enumerate(self.targets)
            ]
        }
