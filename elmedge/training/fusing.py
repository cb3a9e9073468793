"""From members' merits to a fusion rule."""

import numpy as np

from elmedge.fusion.measure import proportional_densities, solve_lambda
from elmedge.recipe import Recipe
from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.model import Fusion, FusionKind


def fusion_kind(recipe: Recipe, classes: bool) -> FusionKind:
    if recipe.fusion is not None:
        return recipe.fusion
    if recipe.method == "mv-elm":
        return "vote" if classes else "mean"
    return "choquet"


def make_fusion(kind: FusionKind, merits: Floats, density_sum: float) -> Fusion:
    """Densities in proportion to merits [l] and summing to δ, with the λ that follows from them."""
    if len(merits) == 1:
        return Fusion("none", (1.0,))
    if kind != "choquet":
        return Fusion(kind, (1 / len(merits),) * len(merits))
    if density_sum == 1:
        # Exactly a weighted mean, even where a density had to be kept off 0 or 1.
        densities = proportional_densities(merits, 1.0)
        return Fusion(kind, tuple(np.divide(densities, densities.sum()).tolist()))
    densities = proportional_densities(merits, density_sum)
    return Fusion(kind, tuple(densities.tolist()), solve_lambda(densities))
