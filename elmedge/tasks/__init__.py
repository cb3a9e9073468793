"""Each task's objective."""

from elmedge.tasks.amounts import AmountObjective
from elmedge.tasks.classes import ClassObjective
from elmedge.tasks.objective import Objective

OBJECTIVES: dict[str, type[Objective]] = {
    "classification": ClassObjective,
    "regression": AmountObjective,
}
