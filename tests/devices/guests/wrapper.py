"""Runs on the target: wrapper.py FOLDER SUFFIX NAME... puts each model through elmedge_runtime's commands."""

import contextlib
import io
import json
import platform
import sys
import tempfile
from pathlib import Path

import numpy as np

from elmedge_runtime import Predictor
from elmedge_runtime.__main__ import main

folder, suffix, *names = sys.argv[1:]
models = {}
for name in names:
    model = f"{folder}/{name}.{suffix}"
    with contextlib.redirect_stdout(io.StringIO()) as verdict:
        main(["verify", model, "--json"])
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.jsonl")
        assert (
            main(
                [
                    "predict",
                    model,
                    f"{folder}/{name}.{'wav' if name == 'sound' else 'csv'}",
                    "--json",
                    "-o",
                    str(output),
                ]
            )
            == 0
        )
        records = [json.loads(line) for line in output.read_text().splitlines()]
    empty = len(Predictor(model).predict([]))
    models[name] = {"verify": json.loads(verdict.getvalue()), "records": records, "empty": empty}
onnxruntime = getattr(sys.modules.get("onnxruntime"), "__version__", None)
print(
    json.dumps({"machine": platform.machine(), "numpy": np.__version__, "onnxruntime": onnxruntime, "models": models})
)
