"""The estimator that learns from healthy rows alone."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from elmedge.dataset import Dataset
from elmedge.estimators import inputs
from elmedge.estimators.base import Ensemble, IfUpdatable
from elmedge.training.detector import DEFAULT_FALSE_ALARMS
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.model import Model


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
        return self._fit(self._recipe(), X, None, None, groups, times)

    @IfUpdatable
    def partial_fit(self, X: Any, y: Any = None, *, forget: float = 1.0) -> Self:
        """Learn more healthy rows as the C export would. A first call is an updatable `fit`."""
        if not hasattr(self, "model_"):
            return self._fit(replace(self._recipe(), updatable=True), X, None, None)
        features = self._features(X)
        rows = Dataset(self.model_.schema, features, np.empty((len(features), 0)))
        return self._update(rows, forget, self.all_healthy)

    def score_samples(self, X: Any) -> Floats:
        """[n], lower for stranger rows: the negative of the score that exports give."""
        return -self._outputs(X)[:, 0]

    def decision_function(self, X: Any) -> Floats:
        """[n], negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """[n]: 1 for a normal row and -1 for an anomaly, as in scikit-learn."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _reads_windows(self, X: Any) -> bool:
        if inputs.is_dask(X):
            raise DataError("A detector learns from at most 50,000 rows. Compute a sample of this Dask collection.")
        return self.rate is not None or len(X.shape if hasattr(X, "shape") else np.asarray(X, object).shape) == 3

    def _keep(self, model: Model) -> None:
        self.model_, self.offset_ = model, -THRESHOLD
