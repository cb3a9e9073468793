"""What a method is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from elmedge.dataset import Dataset, Examples
from elmedge.recipe import Progress, Recipe
from elmedge.search.budget import Budget
from elmedge.solvers.sums import Sums
from elmedge.tasks.objective import HeldOutputs, Objective
from elmedge.validation.folds import Fold
from elmedge_runtime.arrays import Ints
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.parts import Precision


@dataclass(frozen=True, eq=False)
class Setting:
    """The rows in memory, and what a model of them must be."""

    rows: Dataset
    examples: Examples
    objective: Objective
    recipe: Recipe
    budget: Budget
    progress: Progress
    versions: int = 1
    """The rows are this many versions of the same windows, one whole set after another."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A member whose layer is chosen. Its readout is a start, solved on some of the rows."""

    name: str
    member: Member
    held: HeldOutputs
    solver: str
    ridge: float
    """1/C, against the rows' own weights."""
    ridge_is_free: bool = False
    """Whether the ridge was searched for, and may still be changed."""
    intercept: bool = True
    solved: bool = False
    """Whether the readout is already the solution on every row in memory."""
    copies: Sums | None = None
    """The sums of altered copies of the rows in memory, which its readout is solved on too."""
    fold_members: Callable[[], Sequence[Member]] | None = None
    """For windows: gives the member as each of the ensemble's folds chose and solved it."""


class Rung(NamedTuple):
    """An ensemble that was tried."""

    instructions: int
    score: float


@dataclass(frozen=True, eq=False)
class Ensemble:
    candidates: tuple[Candidate, ...]
    held_rows: Ints
    """The rows that the candidates' held-out outputs are for."""
    validation: str
    """How they were held out, in words."""
    precision: Precision = "float32"
    priors: tuple[float, ...] = ()
    """If the held-out rows are few or much alike: the trust in each member beforehand, as a share of theirs."""
    ladder: tuple[Rung, ...] = ()
    """This ensemble, and then some larger and smaller ones."""
    folds: tuple[Fold, ...] = ()
    """For windows: those that the candidates' `fold_members` come from."""
