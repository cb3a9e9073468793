"""What a model's `training` tells of its fit."""

from collections.abc import Sequence
from typing import Any

from elmedge.recipe import Recipe
from elmedge.search.candidates import Ensemble


def score_facts(metric: str, score: float) -> dict[str, Any]:
    return {"metric": metric, "score": float(f"{score:.5g}")}


def training_facts(
    recipe: Recipe, rows: int, validation: dict[str, Any], ensemble: Ensemble, ridges: Sequence[float]
) -> dict[str, Any]:
    # A file that is held to a size has better uses for its bytes.
    ladder = [] if recipe.max_size else [[rung.instructions, float(f"{rung.score:.4g}")] for rung in ensemble.ladder]
    return {
        **({"ladder": ladder} if len(ladder) > 1 else {}),
        **_tilt_facts(recipe),
        "method": recipe.method,
        "rows": rows,
        "validation": {**validation, "how": ensemble.validation},
        "members": [
            {"kind": candidate.name, "solver": candidate.solver, "ridge": float(f"{ridge:.4g}")}
            for candidate, ridge in zip(ensemble.candidates, ridges, strict=True)
        ],
    }


def _tilt_facts(recipe: Recipe) -> dict[str, float]:
    return {"tilt": float(recipe.tilt)} if recipe.tilt else {}
