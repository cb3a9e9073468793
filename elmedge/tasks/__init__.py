"""Each task's objective."""

from elmedge.tasks.classes import ClassObjective
from elmedge.tasks.objective import Objective
from elmedge.tasks.regression import RegressionObjective

OBJECTIVES: dict[str, type[Objective]] = {
    "classification": ClassObjective,
    "regression": RegressionObjective,
}
