"""The options that shape a model."""

import math
from typing import Any

import click

from elmedge.cli.options import COUNT, bundle, false_alarms_option, positive_option, seed_option, shuffled_option, under
from elmedge.recipe import SIZES, Recipe, parse_size


def make_recipe(ridge: str | None = None, **settings: Any) -> Recipe:
    """The recipe that these flags' values ask for. Its ValueError names the flag at fault."""

    try:
        C: Any = ridge if ridge in (None, "loo") else float(ridge or math.nan)
    except ValueError:
        C = ridge
    settings |= {key: parse_size(settings[key]) for key in SIZES if settings.get(key) is not None}
    return Recipe(C=C, **settings, spelling="flag")


recipe_options = bundle(
    "recipe",
    make_recipe,
    [
        *under("Validation", shuffled_option),
        *under(
            "Signals",
            click.option(
                "--tilt", type=float, metavar="DEGREES", help="Also learn from x, y, z channels turned by up to this."
            ),
        ),
        *under(
            "What the answers promise",
            click.option("--class-weight", type=click.Choice(["balanced"]), help="Let every class count equally."),
            positive_option,
            click.option("--min-recall", type=float, metavar="X", help="Set the alarm level to find this share: 0.9."),
            click.option("--coverage", type=float, metavar="X", help="Give error bars that hold this share: 0.9."),
            click.option("--clip", type=(float, float), metavar="LOW HIGH", help="Keep predictions within these."),
            click.option(
                "--false-per-hour",
                type=float,
                metavar="X",
                help="Set the threshold of events for this rate. [default: 1, given an hour of background]",
            ),
            false_alarms_option,
            click.option("--all-healthy", is_flag=True, help="A detector learns even rows that look like faults."),
        ),
        *under(
            "The device",
            click.option("--max-size", metavar="SIZE", help="The largest ONNX file allowed, such as 32KB."),
            click.option("--max-flash", metavar="SIZE", help="The most flash that its C may take, such as 16KB."),
            click.option("--max-ram", metavar="SIZE", help="The most RAM that its C may need, stack included."),
            click.option("--max-instructions", type=COUNT, metavar="N", help="For one prediction on a Cortex-M4F."),
            click.option(
                "--arithmetic",
                type=click.Choice(["float", "integer"]),
                help="Of its C. [default: float, unless --max-instructions needs integer]",
            ),
            click.option("--updatable", is_flag=True, help="Keep what `elmedge update` needs."),
            click.option(
                "--teachable",
                type=click.IntRange(min=0),
                metavar="N",
                help="Let the device be taught, with room for N new classes.",
            ),
        ),
        *under(
            "The method, which needs no tuning",
            click.option(
                "--method",
                type=click.Choice(["auto", "fi-elm", "mv-elm", "elm"]),
                default="auto",
                help="The tuned ensemble, or one of the published methods. [default: auto]",
            ),
            click.option("--members", "n_members", type=COUNT, metavar="N", help="Members of the ensemble."),
            click.option("--hidden", "n_hidden", type=COUNT, metavar="N", help="Hidden nodes in each member."),
            click.option("--hidden-range", type=(float, float), metavar="P Q", help="P to Q nodes for each input."),
            click.option("--activation", type=click.Choice(["sigmoid", "tanh", "relu"]), help="Of the hidden nodes."),
            click.option("--C", "ridge", metavar="X|inf|loo", help="1 / ridge; inf for none, loo to tune it."),
            click.option("--density-sum", type=float, metavar="X", help="The sum of the members' fuzzy densities."),
            click.option("--fusion", type=click.Choice(["choquet", "vote", "mean"]), help="How members are combined."),
            seed_option,
        ),
    ],
)
"""Passes `recipe: Recipe`."""
