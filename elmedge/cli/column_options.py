"""The options that say what each column is for, and how a log is cut into windows."""

from typing import Any

import click

from elmedge.applicability import require_applicable
from elmedge.cli.options import COUNT, bundle, column_option, under
from elmedge.data.formats.labels import LABEL
from elmedge.data.infer.roles import Roles
from elmedge_runtime.files.limits import MAX_WINDOW, MIN_WINDOW

_UNLABELLED = "A detector learns from healthy rows alone, and has no target. Give a column of labels to --ignore."


def _roles(task: str, **settings: Any) -> Roles:
    context = click.get_current_context()
    if context.params.get("normal") is not None and task in ("auto", "anomaly"):
        task = "classification"  # Its labels are read as classes, and then part the healthy rows from the faults.
    if task == "anomaly":
        if settings["targets"] or context.params["label_from"]:
            raise ValueError(
                _UNLABELLED if "normal" not in context.params else "Say which label is healthy, with --normal."
            )
    elif not settings["targets"]:
        if not context.params["label_from"]:
            raise ValueError("Missing option '--target', or else --label-from or --task anomaly.")
        settings["targets"] = (LABEL,)
    require_applicable(settings, None, bool(settings["window"]), "flag")
    return Roles(**settings, task=None if task == "auto" else task)  # type: ignore[arg-type]


column_options = bundle(
    "roles",
    _roles,
    [
        *under(
            "What to learn",
            column_option("--target", "targets", help="What to predict. Repeat it for several numbers."),
            click.option(
                "--task",
                type=click.Choice(["auto", "classification", "regression", "anomaly"]),
                default="auto",
                help="Predict classes or numbers, or learn healthy rows to find anomalies. [default: auto]",
            ),
            column_option("--ignore", help="Leave this column out. Repeatable, as are the next two."),
            column_option("--categorical", help="Read this column as categories, whatever it holds."),
            column_option("--include", help="Use this column, though it looks like an identifier or a time."),
            click.option(
                "--match-case/--ignore-case",
                default=None,
                help="Whether OK and ok are two values or one. [default: one, if either is rare]",
            ),
            column_option("--sample-weight", "weight", multiple=False, help="How much each row counts."),
        ),
        *under(
            "Validation",
            column_option("--group", multiple=False, help="Validate on whole groups of rows, such as machines."),
            column_option(
                "--time",
                multiple=False,
                help="Validate on later rows; with --group, on the latest groups first. With --window, the clock.",
            ),
        ),
        *under(
            "Signals",
            click.option(
                "--window",
                type=click.IntRange(MIN_WINDOW, MAX_WINDOW),
                metavar="N",
                help="DATA is a signal: learn from windows of N rows.",
            ),
            click.option(
                "--stride", type=COUNT, metavar="N", help="Rows from one window to the next. [default: a quarter]"
            ),
            column_option("--series", multiple=False, help="Names each row's recording. No window crosses two."),
        ),
    ],
)
"""Passes `roles: Roles`."""
