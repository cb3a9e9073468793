"""Which training option applies where. Every refusal of one comes from this table, in the user's own spelling."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from elmedge_runtime.errors import DataError
from elmedge_runtime.model.schema import Task

Spelling = Literal["flag", "parameter"]
"""How the user gave the options: on the command line, or in Python."""

_ALL_TASKS: tuple[Task, ...] = get_args(Task)
_SUPERVISED: tuple[Task, ...] = ("classification", "regression")
_TASK_NAMES = {"classification": "classification", "regression": "regression", "anomaly": "anomaly detection"}
_IRREGULAR_FLAGS = {"n_members": "--members", "n_hidden": "--hidden"}


@dataclass(frozen=True)
class Scope:
    """Where some options apply. An option that has no Scope applies everywhere."""

    options: tuple[str, ...]
    """Their names in Python."""
    tasks: tuple[Task, ...] = _ALL_TASKS
    reads: Literal["rows", "windows"] | None = None
    """What the model must read, if that matters."""
    reason: str = ""
    harmless: tuple[object, ...] = ()
    """Values that only say what would be done anyway, and so are taken everywhere."""
    sound: bool = True
    """False if they are not for sound."""


_SIZES = ("n_members", "n_hidden", "hidden_range", "activation")
_COLUMN_ROLES = ("ignore", "include", "group", "time", "series", "channels_from", "per_line")
SCOPES = (
    Scope(_SIZES, _SUPERVISED, "rows", "Other models size their own members, within any budget."),
    Scope(("method",), _SUPERVISED, "rows", "Other models have one method.", harmless=("auto",)),
    Scope(("C",), _SUPERVISED, reason="A detector solves no readout."),
    Scope(("arithmetic",), _SUPERVISED, reason="Rounding would move a detector's threshold.", harmless=("float",)),
    Scope(("sample_weight",), _SUPERVISED, reason="A detector's threshold counts every row once."),
    Scope(("class_weight",), ("classification",), reason="Other tasks have no classes."),
    Scope(("fusion",), ("classification",), reason="Members cannot vote on a number.", harmless=("choquet", "mean")),
    Scope(
        ("density_sum",),
        ("classification", "anomaly"),
        reason="For regression the densities must sum to 1, since any other sum biases the result.",
        harmless=(1,),
    ),
    Scope(("positive", "min_recall"), ("classification",)),
    Scope(("teachable",), ("classification",), reason="Other models go on learning if they are updatable."),
    Scope(("coverage", "clip"), ("regression",)),
    Scope(("false_alarms", "all_healthy"), ("anomaly",)),
    Scope(("stride", "series", "channels_from", "per_line"), reads="windows", reason="It says how a log is cut."),
    Scope(("horizon",), ("regression",), "windows", "It forecasts a number from a window of the past."),
    Scope(("background",), ("classification",), "windows", "It names the classes of a signal that are no event."),
    Scope(("false_per_hour",), ("classification",), "windows", "It sets the threshold of a signal's events."),
    Scope(("tilt",), _SUPERVISED, "windows", "It adds turned copies of labelled windows."),
    Scope(("rate",), reads="windows", reason="It says how fast a signal is sampled."),
    Scope(_COLUMN_ROLES, reason="It has no columns: labels and groups come from its files' names.", sound=False),
    Scope(("tilt",), reason="It turns the axes of a motion sensor.", sound=False),
    Scope(("horizon",), sound=False),
    Scope(("categorical",), reads="rows", reason="A window's channels are numbers."),
    Scope(("scheduler",), reads="rows", reason="A log is cut into windows in order, on one machine."),
)


def spell(option: str, spelling: Spelling) -> str:
    """An option's name as the user knows it."""
    if spelling == "parameter":
        return option
    return _IRREGULAR_FLAGS.get(option, "--" + option.replace("_", "-"))


def require_applicable(
    settings: Mapping[str, object], task: Task | None, windows: bool, spelling: Spelling, sound: bool = False
) -> None:
    """Raise DataError for the first setting that does not apply. `task` is None until it is known."""
    for scope in SCOPES:
        for option in scope.options:
            value = settings.get(option)
            if value is None or value is False or value == () or value in scope.harmless:
                continue
            if mismatch := _mismatch(scope, task, windows, spelling, sound):
                name = spell(option, spelling)
                if scope.harmless:
                    name = f"{name} {value}" if spelling == "flag" else f"{name}={value!r}"
                raise DataError(" ".join(filter(None, [f"{name} {mismatch}.", scope.reason, "Leave it out."])))


def _mismatch(scope: Scope, task: Task | None, windows: bool, spelling: Spelling, sound: bool) -> str | None:
    if sound and not scope.sound:
        return "cannot go with sound"
    if task is not None and task not in scope.tasks:
        return f"is for {' or '.join(_TASK_NAMES[name] for name in scope.tasks)}, and this is {_TASK_NAMES[task]}"
    the_windows = "sound" if sound else "--window" if spelling == "flag" else "windows"
    if scope.reads == "rows" and windows:
        return f"is for tables, and cannot go with {the_windows}"
    if scope.reads == "windows" and not windows:
        return f"needs {the_windows}"
    return None
