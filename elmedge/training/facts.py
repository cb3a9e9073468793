"""What a model's `training` tells of its fit."""

from collections.abc import Sequence
from typing import Any

from elmedge.methods.candidates import Ensemble
from elmedge.recipe import Recipe
from elmedge_exporters.emitters import Arithmetic

_LONGEST_SCORE = {"metric": "accuracy", "score": 1.2345e-05}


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


def device_facts(recipe: Recipe, arithmetic: Arithmetic = "integer") -> dict[str, Any]:
    """What an export to C must know of the budget, if there was one."""
    asked = {key: getattr(recipe, key) for key in ("max_flash", "max_instructions", "arithmetic")}
    limits = {key: int(value) for key, value in asked.items() if value is not None and key != "arithmetic"}
    return {"device": {**limits, "arithmetic": arithmetic}} if any(asked.values()) else {}


def longest_facts(recipe: Recipe, members: int, findings: dict[str, Any]) -> dict[str, Any]:
    """Facts whose text is as long as it can come to be, updates included, for a size budget to leave room for."""
    return {
        "method": recipe.method,
        "rows": 10**12,
        "validation": {
            **_LONGEST_SCORE,
            **findings,
            "groups": [10**6, 1.234e-05, 1.234e-05],
            "how": "x" * (100 if recipe.tilt else 80),
        },
        "members": [{"kind": "x" * 10, "solver": "logistic", "ridge": 1.234e-05}] * members,
        **device_facts(recipe),
        **_tilt_facts(recipe),
    } | ({"update": {**_LONGEST_SCORE, "rows": 10**12}, "stale": True} if recipe.updatable else {})
