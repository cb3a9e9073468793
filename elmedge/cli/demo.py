"""`elmedge demo`."""

import csv
import io
import json
import os
import tempfile
from contextlib import chdir, nullcontext, redirect_stdout
from importlib import import_module
from pathlib import Path

import click
from sklearn.datasets import load_digits

from elmedge.cli.console import print_json, print_table, say
from elmedge.cli.options import json_option

_STEPS = (
    "train train.csv --target digit -o digits.elm",
    "export digits.elm -o digits.onnx",
    "verify digits.onnx test.csv --against digits.elm",
    "predict digits.onnx test.csv --keep digit -o predictions.csv",
)
_FILES = ("train.csv", "test.csv", "digits.elm", "digits.onnx", "predictions.csv")


@click.command("demo")
@click.option("-o", "--output", type=click.Path(file_okay=False), metavar="FOLDER", help="Keep the files here.")
@json_option
def command(output: str | None, as_json: bool) -> None:
    """Train, export, verify and predict on the handwritten digits that come with scikit-learn."""
    if output:
        if taken := [name for name in _FILES if os.path.lexists(Path(output, name))]:
            raise click.ClickException(f"{output} has a {taken[0]} already, which would be lost. Choose a new folder.")
        os.makedirs(output, exist_ok=True)
    reports = {}
    with nullcontext(output) if output else tempfile.TemporaryDirectory(prefix="elmedge-") as folder, chdir(folder):
        _write_digits()
        for step in _STEPS:
            name, *arguments = step.split()
            if as_json and name != "predict":
                with redirect_stdout(io.StringIO()) as printed:
                    _run(name, [*arguments, "--json"])
                reports[name] = json.loads(printed.getvalue())
            elif as_json:
                _run(name, arguments)
            else:
                say(f"$ elmedge {step}")
                _run(name, arguments)
                say()
        with open("predictions.csv", encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
    accuracy = sum(row["digit"] == row["prediction"] for row in rows) / len(rows)
    if as_json:
        print_json(reports | {"test_rows": len(rows), "test_accuracy": accuracy})
        return
    shown = [(row["digit"], row["prediction"], f"{float(row['p_' + row['prediction']]):.3f}") for row in rows[:5]]
    print_table(("digit", "prediction", "probability"), shown, right=[0, 1, 2])
    say(f"The ONNX file got {accuracy:.1%} of {len(rows)} unseen digits right.")
    say()
    say("Next, on a table of your own: elmedge train data.csv --target COLUMN -o model.elm")


def _run(name: str, arguments: list[str]) -> None:
    step = import_module(f"elmedge.cli.{name}").command
    with step.make_context(name, arguments) as context:
        step.invoke(context)


def _write_digits() -> None:
    """The Optical Digits of Alpaydin and Kaynak, with every fourth row set aside."""
    frame = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
    frame[frame.index % 4 > 0].to_csv("train.csv", index=False)
    frame[frame.index % 4 == 0].to_csv("test.csv", index=False)
