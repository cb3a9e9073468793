"""The options that say what each column is for, and how a log is cut into windows."""

import re
from typing import Any

import click

from elmedge.cli.options import COUNT, TEXT, bundle, column_option, under
from elmedge.data.formats.finding import brings_labels
from elmedge.data.infer.roles import Roles, Seconds
from elmedge.data.labels import LABEL
from elmedge_runtime.files.limits import MAX_WINDOW, MIN_WINDOW

_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600}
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
        if not context.params["label_from"] and not any(map(brings_labels, context.params["data"])):
            raise ValueError("Missing option '--target', or else --label-from or --task anomaly.")
        settings["targets"] = (LABEL,)
    if settings["group_from"] is not None:
        settings["group_from"] = _group_pattern(settings["group_from"], settings["group"])
    if settings["horizon"] and task == "auto" and not context.params["label_from"]:
        task = "regression"
    if settings["background"] and task == "auto":
        task = "classification"
    known: Any = None if task == "auto" else task
    return Roles(**settings, task=known)


def _window_length(context: click.Context, option: click.Parameter, text: str | None) -> int | Seconds | str | None:
    if text in (None, "auto"):
        return text
    if time := re.fullmatch(r"(\d*\.?\d+) ?(ms|s|min|h)", str(text)):
        return Seconds(float(time[1]) * _SECONDS[time[2]])
    if re.fullmatch("[0-9]{1,9}", str(text)) and int(str(text)) >= MIN_WINDOW:
        return int(str(text))
    raise click.BadParameter(f"{text!r} is not {MIN_WINDOW} or more rows, a time such as 2s or 500ms, or auto.")


def _group_pattern(pattern: str, group: str | None) -> re.Pattern[str]:
    if group:
        raise ValueError("Give --group or --group-from, not both.")
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"--group-from '{pattern}' is not a regular expression: {error}.") from None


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
            click.option(
                "--group-from",
                type=TEXT,
                metavar="REGEX",
                help="The same, with each file's group taken from its name: the pattern's first group, or its match.",
            ),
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
                callback=_window_length,
                metavar="N|2s|auto",
                help="DATA is a signal: learn from windows of N rows, of so many seconds, or as the data suits.",
            ),
            click.option(
                "--background",
                type=TEXT,
                multiple=True,
                metavar="CLASS",
                help="A class that is no event, such as idle or silence. Repeatable.",
            ),
            click.option(
                "--horizon",
                type=click.IntRange(1, MAX_WINDOW),
                metavar="N",
                help="Forecast the target N rows after each window, with its own past as a channel.",
            ),
            click.option(
                "--stride",
                type=COUNT,
                metavar="N",
                help="Rows from one window to the next. [default: a quarter; 1 with --horizon]",
            ),
            click.option(
                "--rate",
                type=click.FloatRange(1e-9, 1e9),
                metavar="HZ",
                help="A log's rows a second, if it has no clock. For sound, a lower rate, as the device will record.",
            ),
            column_option("--series", multiple=False, help="Names each row's recording. No window crosses two."),
            column_option(
                "--channels-from", multiple=False, help="In long format, names each row's channel. [default: found]"
            ),
            click.option(
                "--per-line", type=click.Choice(["sample", "window"]), help="What each line holds. [default: found]"
            ),
        ),
    ],
)
"""Passes `roles: Roles`."""
