"""`elmedge demo`."""

import io
import json
import os
import tempfile
from contextlib import chdir, nullcontext, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from elmedge.cli.console import print_json, print_table, say
from elmedge.cli.options import json_option

_STEPS = {
    "train": "train train.csv --target gesture --window 64 --series subject --background rest -o wand.elm",
    "export": "export wand.elm -o wand.onnx",
    "export_c": "export wand.elm -o wand.c",
    "verify": "verify wand.onnx test.csv --against wand.elm",
}
_PREDICT = "predict wand.onnx test.csv --events -o events.csv"
_FILES = ("train.csv", "test.csv", "wand.elm", "wand.onnx", "wand.c", "wand.h", "events.csv")
_RATE, _REPEATS = 50, 3


@click.command("demo")
@click.option("-o", "--output", type=click.Path(file_okay=False), metavar="FOLDER", help="Keep the files here.")
@json_option
def command(output: str | None, as_json: bool) -> None:
    """Go from a simulated accelerometer's raw log to ONNX, C and a stream's events."""
    if output:
        if taken := [name for name in _FILES if os.path.lexists(Path(output, name))]:
            raise click.ClickException(f"{output} has a {taken[0]} already, which would be lost. Choose a new folder.")
        os.makedirs(output, exist_ok=True)
    with nullcontext(output) if output else tempfile.TemporaryDirectory(prefix="elmedge-") as folder, chdir(folder):
        rng = np.random.default_rng(0)
        for name, subjects in (("train.csv", range(1, 7)), ("test.csv", range(7, 10))):
            pd.concat(_simulate(subject, rng) for subject in subjects).to_csv(name, index=False, float_format="%.3f")
        if as_json:
            reports = {key: _report(step) for key, step in _STEPS.items()}
            _run(_PREDICT)
        else:
            say(f"Simulated data: a wand's accelerometer at {_RATE} Hz, in six hands to learn from and three to test.")
            for step in (*_STEPS.values(), _PREDICT):
                say()
                say(f"$ elmedge {step}")
                _run(step)
        scored, heard = (_report(f"evaluate wand.onnx test.csv {flag}") for flag in ("", "--events"))
        events, truth = pd.read_csv("events.csv"), pd.read_csv("test.csv").gesture
    if as_json:
        print_json(reports | {"test_rows": scored["rows"], "test_accuracy": scored["accuracy"], "events": heard})
        return
    made = truth.where(truth != "rest").ffill()
    shown = [(f"{e.end / _RATE:.1f}", made[e.end - 1], e.event, f"{e.confidence:.2f}") for e in events[:6].itertuples()]
    print_table(("second", "latest gesture", "event", "confidence"), shown, right=[0, 3])
    say(f"The ONNX file got {scored['accuracy']:.1%} of {scored['rows']} windows from unseen hands right.")
    say(
        f"In their stream it found {heard['found']} gestures, missed {heard['missed']}, and gave {heard['false']} "
        "false events."
    )
    say()
    say("Next, on a log of your own: elmedge train log.csv --target COLUMN --window 128 -o model.elm")
    say("For a table, leave out --window.")


def _run(step: str) -> None:
    name, *arguments = step.split()
    run = import_module(f"elmedge.cli.{name}").command
    with run.make_context(name, arguments) as context:
        run.invoke(context)


def _report(step: str) -> Any:
    with redirect_stdout(io.StringIO()) as printed:
        _run(f"{step} --json")
    return json.loads(printed.getvalue())


def _simulate(subject: int, rng: np.random.Generator) -> pd.DataFrame:
    """One person's gestures in g, at their own pace and strength, with a rest before and after each."""
    pace, strength = rng.uniform(0.8, 1.25, 2)
    parts = [(np.zeros((2 * _RATE, 3)), "rest")]
    for name in rng.permutation(["wave", "circle", "shake", "tap"] * _REPEATS):
        turn = np.linspace(0, 2 * np.pi, round(_RATE * rng.uniform(0.8, 1) / pace))
        swell, still = np.sin(turn / 2), np.zeros_like(turn)
        motion = {
            "wave": (np.sin(2 * turn), 0.4 * np.sin(2 * turn), still),
            "circle": (np.sin(turn), np.cos(turn), still),
            "shake": (0.8 * np.sin(7 * turn), still, 0.4 * np.sin(7 * turn)),
            "tap": (still, still, 2 * np.sin(turn) ** 20),
        }[name]
        pause = np.zeros((rng.integers(2 * _RATE, 3 * _RATE), 3))
        parts += [(strength * np.transpose(motion * swell), name), (pause, "rest")]
    log = pd.concat(
        [pd.DataFrame(rows, columns=[*"xyz"]).assign(gesture=name) for rows, name in parts], ignore_index=True
    )
    log[[*"xyz"]] += rng.normal([0, 0, 1], 0.1) + rng.normal(0, 0.1, (len(log), 3))
    return log.assign(subject=f"s{subject}", time_ms=log.index * 1000 // _RATE)
