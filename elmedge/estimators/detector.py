"""The estimator that learns from healthy rows alone."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from elmedge.estimators import inputs
from elmedge.estimators.base import Ensemble, IfUpdatable
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge.training.detector import DEFAULT_FALSE_ALARMS
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema


@dataclass(eq=False, repr=False)
class ELMAnomalyDetector(OutlierMixin, Ensemble):  # type: ignore[misc]
    """Learns healthy rows [n, columns] or windows [n, channels, length], and finds those that are unlike them.

    Parameters
    ----------
    false_alarms : the share of new healthy rows that `predict` should call anomalies.
    all_healthy : learn every row, even those that stand so far apart that they look like faults.
    rate : says that X is windows of sound at so many samples a second, in fractions of full scale.
    density_sum, fusion, the budgets, updatable, random_state, shuffled : as for ELMEnsembleClassifier, with no vote.
    """

    _task, _method = "anomaly", "auto"

    false_alarms: float = DEFAULT_FALSE_ALARMS
    _: KW_ONLY
    all_healthy: bool = False
    density_sum: float | None = None
    rate: int | None = None

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, times: Any = None) -> Self:  # type: ignore[override]
        """y is not used. With `groups` or `times` [n], the threshold is set on whole groups or on later rows."""
        return self._learn(self._recipe(), X, groups, times)

    @IfUpdatable
    def partial_fit(self, X: Any, y: Any = None, *, forget: float = 1.0) -> Self:
        """Learn more healthy rows as the C export would. A first call is an updatable `fit`."""
        if not hasattr(self, "model_"):
            return self._learn(replace(self._recipe(), updatable=True), X)
        features = self._features(X)
        return self._update(
            inputs.make_dataset(self.model_.schema, features, np.empty((len(features), 0)), None),
            forget,
            self.all_healthy,
        )

    def score_samples(self, X: Any) -> Floats:
        """[n], lower for stranger rows: the negative of the score that exports give."""
        return -self._outputs(X)[:, 0]

    def decision_function(self, X: Any) -> Floats:
        """[n], negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """[n]: 1 for a normal row and -1 for an anomaly, as in scikit-learn."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _learn(self, recipe: Recipe, X: Any, groups: Any = None, times: Any = None) -> Self:
        if inputs.is_dask(X):
            raise DataError("A detector learns from at most 50,000 rows. Compute a sample of this Dask collection.")
        window = clock = None
        if self.rate is not None or len(X.shape if hasattr(X, "shape") else np.asarray(X, object).shape) == 3:
            columns, features, window = inputs.training_windows(self, X)
        else:
            columns, features, clock = inputs.training_features(self, X)
        schema = Schema(self._task, columns, (), named=hasattr(self, "feature_names_in_"), window=window)
        rows = inputs.make_dataset(schema, features, np.empty((len(features), 0)), None, groups, times)
        self._keep(fit_model(replace(rows, clock=clock), recipe))
        return self

    def _keep(self, model: Model) -> None:
        self.model_, self.offset_ = model, -THRESHOLD
