"""The estimators for tables."""

from dataclasses import KW_ONLY, dataclass

from elmedge.estimators.base import Classifier, Ensemble, Regressor
from elmedge.recipe import Method
from elmedge_exporters.emitters import Arithmetic
from elmedge_runtime.model.dense import Activation


@dataclass(eq=False, repr=False)
class ELMClassifier(Classifier):
    """One extreme learning machine for classes. The parameters are those of ELMEnsembleClassifier."""

    n_hidden: int | None = None
    _: KW_ONLY
    hidden_range: tuple[float, float] | None = None
    activation: Activation | None = None


@dataclass(eq=False, repr=False)
class ELMRegressor(Regressor):
    """One extreme learning machine for numbers. The parameters are those of ELMEnsembleClassifier."""

    n_hidden: int | None = None
    _: KW_ONLY
    hidden_range: tuple[float, float] | None = None
    activation: Activation | None = None


@dataclass(eq=False, repr=False)
class ELMEnsembleClassifier(Classifier, Ensemble):
    """Extreme learning machines for classes, fused by a Choquet integral. None leaves a choice to the method.

    Parameters
    ----------
    method : "auto", or one of the published "fi-elm", "mv-elm" and "elm".
    n_members : the number of members.
    n_hidden : the hidden nodes in each member.
    hidden_range : (p, q), for members of p·d to q·d nodes on d inputs.
    activation : "sigmoid", "tanh" or "relu".
    C : the inverse of the ridge: a number, infinity for the pseudo-inverse, or "loo" for leave-one-out.
    density_sum : δ, the sum of the fuzzy densities. Below 1 gives λ > 0, and above 1 gives λ < 0.
    fusion : "choquet", "vote" or "mean".
    class_weight : "balanced", or a mapping from classes to weights.
    max_size : the most that the exported ONNX file may weigh, in bytes or like "32KB".
    max_flash, max_ram, max_instructions : the most that the exported C may take on a Cortex-M4F, for one prediction.
    arithmetic : "float" or "integer", of that C. By default it is float, unless `max_instructions` needs integer.
    updatable : keep the sums that `partial_fit` needs.
    teachable : let the export be taught on the device, with room for so many new classes.
    random_state : the seed.
    shuffled : validate at random, even if the rows look like a log.
    positive, min_recall : a class to look for, and the share of it that the alarm level is set to find.
    coverage : for regression, the share of true values that `predict_interval` is set to hold.
    clip : for regression, the (low, high) that predictions stay within.
    """

    method: Method = "auto"
    _: KW_ONLY
    n_members: int | None = None
    n_hidden: int | None = None
    hidden_range: tuple[float, float] | None = None
    activation: Activation | None = None
    density_sum: float | None = None
    arithmetic: Arithmetic | None = None


@dataclass(eq=False, repr=False)
class ELMEnsembleRegressor(Regressor, Ensemble):
    """Extreme learning machines for one or more numbers. The parameters are those of ELMEnsembleClassifier."""

    method: Method = "auto"
    _: KW_ONLY
    n_members: int | None = None
    n_hidden: int | None = None
    hidden_range: tuple[float, float] | None = None
    activation: Activation | None = None
    arithmetic: Arithmetic | None = None
