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
    "train": "train train.csv --target gesture --window 64 --series subject -o wand.elm",
    "export": "export wand.elm -o wand.onnx",
    "export_c": "export wand.elm -o wand.c",
    "verify": "verify wand.onnx test.csv --against wand.elm",
}
_PREDICT = "predict wand.onnx test.csv --keep gesture -o predictions.csv"
_FILES = ("train.csv", "test.csv", "wand.elm", "wand.onnx", "wand.c", "wand.h", "predictions.csv")
_RATE, _SECONDS = 50, 6


@click.command("demo")
@click.option("-o", "--output", type=click.Path(file_okay=False), metavar="FOLDER", help="Keep the files here.")
@json_option
def command(output: str | None, as_json: bool) -> None:
    """Go from a simulated accelerometer's raw log to a fused ensemble, ONNX and C."""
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
        scored, answers = _report("evaluate wand.onnx test.csv"), pd.read_csv("predictions.csv")
    if as_json:
        print_json(reports | {"test_rows": scored["rows"], "test_accuracy": scored["accuracy"]})
        return
    examples = answers.dropna(subset="gesture").groupby("gesture", sort=False).nth(8).to_dict("records")
    shown = [
        (row["row"], row["gesture"], row["prediction"], f"{row['p_' + row['prediction']]:.3f}") for row in examples
    ]
    print_table(("row", "gesture", "prediction", "probability"), shown, right=[0, 3])
    say(f"The ONNX file got {scored['accuracy']:.1%} of {scored['rows']} windows from unseen hands right.")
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
    """One person's gestures in g, at their own pace and strength, with an unlabelled second before each."""
    pace, strength = rng.uniform(0.8, 1.25, 2)
    turns = 2 * np.pi * pace * np.arange(_RATE * (_SECONDS + 1)) / _RATE
    wave, still = np.sin(1.5 * turns), np.zeros_like(turns)
    gestures = {
        "rest": (still, still, still),
        "wave": (wave, 0.4 * wave, still),
        "circle": (0.7 * wave, 0.7 * np.cos(1.5 * turns), still),
        "shake": (0.4 * np.sin(6 * turns), still, 0.2 * np.sin(6 * turns)),
        "tap": (still, still, 2 * np.cos(turns) ** 60),
    }
    takes = []
    for name, motion in gestures.items():
        tilt = rng.normal([0, 0, 1], 0.1)
        take = pd.DataFrame(
            strength * np.transpose(motion) + tilt + rng.normal(0, 0.15, (len(turns), 3)), columns=[*"xyz"]
        )
        takes.append(take.assign(subject=f"s{subject}", gesture=np.where(take.index < _RATE, "", name)))
    return pd.concat(takes)
