"""A regression's scores."""

from typing import Any, cast

import numpy as np

from elmedge.dataset import Dataset
from elmedge.evaluation.scores import METRICS, Questions, Reservoir, Scores, share
from elmedge.tasks.regression import last_values
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.regression import Regression
from elmedge_runtime.model.schema import Schema

_SAMPLED_ROWS = 1_500


class RegressionScores(Scores):
    def __init__(self, schema: Schema, questions: Questions) -> None:
        self.targets = schema.targets
        self.metric = METRICS["rmse" if len(self.targets) == 1 else "scaled_rmse"]
        self.rows, self._sample, self._head = 0, Reservoir(_SAMPLED_ROWS), cast(Regression | None, questions.head)
        self.interval = self._head.interval if self._head else None
        self._covered, self._width = np.zeros((2, schema.n_outputs))
        self._squared, self._absolute = np.zeros((2, schema.n_outputs))
        self._moments = np.zeros((2, schema.n_outputs))
        self.forecasts = bool(schema.window and schema.window.horizon)
        self._unchanged_squared = np.zeros(schema.n_outputs)
        self._origin = np.zeros(schema.n_outputs)

    def add(self, rows: Dataset, predictions: Floats) -> None:
        """Count predictions [n, targets]."""
        errors, before = predictions - rows.targets, self.rows
        self.rows += len(rows)
        self._squared += (errors**2).sum(axis=0)
        self._absolute += np.abs(errors).sum(axis=0)
        center = self._head.center if self._head else rows.targets.mean(axis=0).tolist()
        if (unchanged := last_values(rows, center)) is not None:
            self._unchanged_squared += ((unchanged - rows.targets) ** 2).sum(axis=0)
        # Measured from the first row, the variation of 1.7e9 ± 10 keeps its digits, and a constant's is exactly 0.
        if not before:
            self._origin = rows.targets[0].copy()
        self._moments += [((rows.targets - self._origin) ** power).sum(axis=0) for power in (1, 2)]
        bounds = list(self._head.bounds(rows.features, predictions).values()) if self._head else []
        if bounds:
            self._covered += ((bounds[0] <= rows.targets) & (rows.targets <= bounds[1])).sum(axis=0)
            self._width += (bounds[1] - bounds[0]).sum(axis=0, dtype=float)
        self._sample.add(np.stack([rows.targets, predictions, *bounds], axis=1))

    @property
    def sample(self) -> Floats:
        """[n, 2 or 4, targets]: the truth, the prediction and any bounds, for rows drawn evenly from all."""
        return self._sample.arrays()[0]

    def figures(self, units: Floats) -> dict[str, float | None]:
        """Those of several targets are means, with errors in each one's own spread."""
        units = units if len(self.targets) > 1 else np.ones(1)
        explained = [entry["r2"] for entry in self.summary()["targets"]]
        return {
            self.metric.name: float(np.sqrt(np.mean(self._squared / self.rows / units**2))),
            "mae": float(np.mean(self._absolute / self.rows / units)),
            "r2": None if None in explained else float(np.mean(explained)),
        }

    def summary(self) -> dict[str, Any]:
        columns = {"rmse": np.sqrt(self._squared / self.rows), "mae": self._absolute / self.rows}
        if self.interval:
            columns |= {"coverage": self._covered / self.rows, "width": self._width / self.rows}
        if self.forecasts:
            columns["last_value_rmse"] = np.sqrt(self._unchanged_squared / self.rows)
        variation, entries = self._moments[1] - self._moments[0] ** 2 / self.rows, []
        for i, name in enumerate(self.targets):
            figures = {key: float(values[i]) for key, values in columns.items()}
            entries.append({"target": name, **figures, "r2": share(variation[i] - self._squared[i], variation[i])})
        return {"targets": entries}
