"""Arguments and options that several commands share. Each group reaches its command as one value."""

import functools
import glob
import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import click

from elmedge.cli.console import decoded
from elmedge.data.formats.labels import LABEL
from elmedge.data.formats.options import ReadOptions
from elmedge.data.infer.roles import Roles
from elmedge.recipe import Recipe, parse_size
from elmedge_runtime.files.limits import MAX_WINDOW, MIN_WINDOW

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
_ABOUT_DATA = re.compile(r"(?i)(readme|licen[cs]e)(\..*)?|.*\.(md|pdf|png|jpe?g)|thumbs\.db|desktop\.ini")


class _Text(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """Text that is compared with a file's."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return decoded(value)


def _open_folders(context: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """With --label-from, a folder stands for all the files in and below it, but for those that describe it."""

    def files(folder: str) -> list[str]:
        found = sorted(filter(os.path.isfile, glob.glob(os.path.join(glob.escape(folder), "**", "*"), recursive=True)))
        if not (data := [path for path in found if not _ABOUT_DATA.fullmatch(os.path.basename(path))]):
            raise click.BadParameter(f"the folder {folder} has no data files.")
        return data

    labelled = context.params.get("label_from")
    return tuple(file for path in paths for file in (files(path) if labelled and os.path.isdir(path) else [path]))


TEXT = _Text()
COUNT = click.IntRange(min=1)

model_argument = click.argument("model", type=click.Path())
data_argument = click.argument(
    "data", nargs=-1, required=True, type=click.Path(allow_dash=True), callback=_open_folders
)
json_option = click.option("--json", "as_json", is_flag=True, help="Write the result as JSON.")
threads_option = click.option("--threads", type=COUNT, default=1, metavar="N", help="For onnxruntime. [default: 1]")


def column_option(*names: str, help: str, multiple: bool = True) -> Decorator:
    return click.option(*names, type=TEXT, multiple=multiple, metavar="COL", help=help)


def _bundle(name: str, build: Callable[..., object], options: Sequence[Decorator]) -> Decorator:
    """A decorator that adds the options, and passes `build` of their values to the command as `name`."""

    def add_options(command: Command) -> Command:
        return functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)

    keys = [str(parameter.name) for parameter in click.command()(add_options(lambda: None)).params]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            try:
                bundle = build(**{key: values.pop(key) for key in keys})
            except ValueError as error:
                raise click.UsageError(str(error)) from None
            return command(**values, **{name: bundle})

        return add_options(bundled)

    return decorate


def _read_options(delimiter: str | None, bad_rows: str, **settings: Any) -> ReadOptions:
    words = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
    delimiter = words.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter takes one character, or the word tab or space, not {delimiter!r}.")
    if settings["no_header"] and settings["header_rows"]:
        raise ValueError("Give --no-header or --header-rows, not both.")
    try:
        "".encode(settings["encoding"] or "utf-8")
    except (LookupError, UnicodeError):
        raise ValueError(f"--encoding {settings['encoding']!r} is not known. Try utf-16 or cp1252.") from None
    missing = tuple(dict.fromkeys(marker.strip() for marker in settings.pop("missing") if marker.strip()))
    return ReadOptions(delimiter=delimiter, missing=missing, skip_bad_rows=bad_rows == "skip", **settings)


reading_options = _bundle(
    "reading",
    _read_options,
    [
        click.option(
            "--delimiter", type=TEXT, metavar="CHAR", help="Between cells: a character, tab or space. [default: found]"
        ),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. [default: found]"),
        click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1252. [default: UTF-8]"),
        click.option("--skip-rows", type=click.IntRange(min=0), metavar="N", help="Lines above the header."),
        click.option("--header-rows", type=COUNT, metavar="N", help="Rows of header; the first has the names."),
        click.option("--no-header", is_flag=True, help="There is no header: call the columns column1, column2..."),
        click.option("--sheet", type=TEXT, metavar="NAME", help="A workbook's sheet, by name or by number from 1."),
        click.option("--missing", type=TEXT, multiple=True, metavar="TEXT", help="A cell that means no value: -999."),
        click.option(
            "--bad-rows",
            type=click.Choice(["stop", "skip"]),
            default="stop",
            help="At a damaged row: stop, or skip and count it. [default: stop]",
        ),
        click.option(
            "--label-from",
            type=click.Choice(["file", "folder"]),
            is_eager=True,
            help="Label each file's rows with its name up to the first dot, or with its folder's.",
        ),
        click.option("--chunk-rows", type=COUNT, metavar="N", help="Stream the data, about N rows at a time."),
    ],
)
"""Passes `reading: ReadOptions`."""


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
    if not settings["window"] and (settings["stride"] or settings["series"]):
        raise ValueError("--stride and --series say how a log is cut into windows, so they need --window.")
    return Roles(**settings, task=None if task == "auto" else task)  # type: ignore[arg-type]


column_options = _bundle(
    "roles",
    _roles,
    [
        column_option("--target", "targets", help="What to predict. Repeat it for several numbers."),
        click.option(
            "--task",
            type=click.Choice(["auto", "classification", "regression", "anomaly"]),
            default="auto",
            help="Predict classes or amounts, or learn healthy rows to find anomalies. [default: auto]",
        ),
        column_option("--ignore", help="Leave this column out. Repeatable, as are the next two."),
        column_option("--categorical", help="Read this column as categories, whatever it holds."),
        column_option("--include", help="Use this column, though it looks like an identifier or a time."),
        column_option("--sample-weight", "weight", multiple=False, help="How much each row counts."),
        column_option("--group", multiple=False, help="Validate on whole groups of rows, such as machines."),
        column_option(
            "--time",
            multiple=False,
            help="Validate on later rows; with --group, on the latest groups first. With --window, the clock.",
        ),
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
        click.option(
            "--match-case/--ignore-case",
            default=None,
            help="Whether OK and ok are two values or one. [default: one, if either is rare]",
        ),
    ],
)
"""Passes `roles: Roles`."""

_FLAGS = {"n_members": "--members", "n_hidden": "--hidden", "hidden_range": "--hidden-range"}
_FLAGS |= {"density_sum": "--density-sum", "C": "--C", "max_size": "--max-size", "arithmetic": "--arithmetic"}
_FLAGS |= {"min_recall": "--min-recall", "coverage": "--coverage", "clip": "--clip", "false_alarms": "--false-alarms"}


def make_recipe(ridge: str | None = None, **settings: Any) -> Recipe:
    """The recipe that these flags' values ask for. Its ValueError names the flag at fault."""

    try:
        C: Any = ridge if ridge in (None, "loo") else float(ridge or math.nan)
    except ValueError:
        C = ridge
    try:
        sizes = {key: parse_size(settings[key]) for key in ("max_size", "max_flash") if settings.get(key) is not None}
        settings |= sizes
        return Recipe(C=C, **settings)
    except ValueError as error:
        setting, _, rest = str(error).partition(" ")
        raise ValueError(f"{_FLAGS.get(setting, setting)} {rest}") from None


seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="[default: 0]")

positive_option = click.option(
    "--positive", type=TEXT, metavar="CLASS", help="The class to look for, such as a fault. [default: a rare one]"
)

false_alarms_option = click.option(
    "--false-alarms",
    type=float,
    metavar="X",
    help="The share of healthy rows on which a detector alarms. [default: 0.01]",
)
normal_option = click.option(
    "--normal", type=TEXT, metavar="VALUE", help="For detectors: the --target of healthy rows. Any other is a fault."
)

recipe_options = _bundle(
    "recipe",
    make_recipe,
    [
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
        click.option("--class-weight", type=click.Choice(["balanced"]), help="Let every class count equally."),
        positive_option,
        click.option(
            "--min-recall", type=float, metavar="X", help="Set the alarm level to find this share of it: 0.9."
        ),
        click.option(
            "--coverage", type=float, metavar="X", help="Give error bars that hold this share of amounts: 0.9."
        ),
        false_alarms_option,
        click.option("--all-healthy", is_flag=True, help="A detector learns even rows that look like faults."),
        click.option("--clip", type=(float, float), metavar="LOW HIGH", help="Keep predicted amounts within these."),
        click.option("--max-size", metavar="SIZE", help="The largest ONNX file allowed, such as 32KB."),
        click.option("--max-flash", metavar="SIZE", help="The most flash that its C may take, such as 16KB."),
        click.option("--max-instructions", type=COUNT, metavar="N", help="For one prediction on a Cortex-M4F."),
        click.option(
            "--arithmetic",
            type=click.Choice(["float", "integer"]),
            help="Of its C. [default: float, unless --max-instructions needs integer]",
        ),
        click.option("--updatable", is_flag=True, help="Keep what `elmedge update` needs."),
        seed_option,
    ],
)
"""Passes `recipe: Recipe`."""
