"""Running commands in this process, or in one of their own."""

import io
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import pandas as pd
from click.testing import CliRunner

from elmedge.cli import main
from elmedge_runtime.__main__ import main as runtime_main

QUICK = "--method fi-elm --C loo"
PROGRAM = [sys.executable, "-c", "from elmedge.cli import main; main()"]
# With Python's own rescue of the C locale turned off.
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def run(line, status=0, stdin=None):
    """An exception that would show a traceback fails the test."""
    result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def on_device(*arguments, stdin=b""):
    """The runtime's command, in this process. It takes standard input for a pipe, whatever that is."""
    output, errors = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with tempfile.TemporaryFile() as source, redirect_stdout(output), redirect_stderr(errors):
        source.write(stdin)
        source.seek(0)
        with mock.patch("sys.stdin", mock.Mock(fileno=lambda: os.dup(source.fileno()))):
            status = runtime_main(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, status, output.buffer.getvalue(), errors.buffer.getvalue())


def predictions(line, **settings):
    """The output of `predict`, with every cell as text."""
    return pd.read_csv(io.StringIO(run(f"predict {line}", **settings).stdout), dtype=str, keep_default_na=False)


def through_onnx(frame, flags=QUICK, new=None):
    """Train on the frame's `fault`, export, check parity on `new` (or the frame), and predict that."""
    frame.to_csv("train.csv", index=False)
    (frame if new is None else new).to_csv("new.csv", index=False)
    run(f"train train.csv --target fault -o m.elm {flags}")
    run("export m.elm -o m.onnx")
    run("verify m.onnx new.csv --against m.elm")
    return predictions("m.onnx new.csv")
