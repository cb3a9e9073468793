"""Really trained models, exported, with rows to try on them and the float64 model to hold the answers to."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import elmedge
from elmedge_exporters.onnx.file import export_onnx
from elmedge_exporters.parity import measure_parity
from elmedge_exporters.rounding import round_weights
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.input.cutting import Cutter, windows_at
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.model.model import Model
from tests.rules.builders import with_rules
from tests.signals.logs import gesture_log, gestures
from tests.signals.models import window_model
from tests.sound.models import sound_model
from tests.sound.sounds import RATE, write
from tests.sound.test_streams import recording

HERE = Path(__file__).parent
DEVICES = HERE.parents[1] / ".devices"
RUNTIME = HERE.parents[1] / "runtime"
NAMES = (
    "mixed",
    "mixed-int8",
    "rules-int8",
    "regression",
    "digits-float16",
    "fi-elm",
    "two-members",
    "twelve-members",
    "vote",
    "float64",
    "windows",
    "window-amounts-int8",
    "sound",
)


@dataclass(frozen=True)
class Case:
    model: Model
    rows: pd.DataFrame

    @property
    def features(self):
        rows, window = to_features(self.model.schema, self.rows), self.model.schema.window
        return windows_at(rows, Cutter(window).ends(len(rows)), window.length) if window else rows

    def assert_parity(self, outputs, class_index=None):
        outputs = np.array(outputs, dtype=float).reshape(len(self.features), -1)
        parity = measure_parity(self.model, self.features, outputs, class_index and np.array(class_index))
        assert parity.passed, parity
        assert parity.exempt_rows < len(self.rows) / 10


def pumps(count, seed):
    """Readings with a category, a skewed column and gaps; their states; and two numbers that depend on them."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "temperature": rng.normal(62, 4, count),
            "pressure": rng.normal(1300, 110, count),
            "vibration": rng.lognormal(0, 1.2, count),
            "site": rng.choice(["north", "süd", "NA"], count),
        }
    )
    wear = (frame.temperature - 62) / 4 + np.log(frame.vibration) + rng.normal(0, 0.5, count)
    leak = (1220 - frame.pressure) / 60 + (frame.site == "süd") + rng.normal(0, 0.5, count)
    state = np.array(["ok", "worn bearing", "leak"])[np.argmax([np.zeros(count), wear, leak], axis=0)]
    return frame.mask(rng.random(frame.shape) < 0.06), state, pd.DataFrame({"wear": wear, "flow": 90 + 5 * leak})


@functools.cache
def cases():
    (frame, state, amounts), (rows, _, _) = pumps(600, 0), pumps(120, 1)
    digits, digit = load_digits(return_X_y=True, as_frame=True)
    clock = 1.7e9 + np.random.default_rng(2).uniform(-10, 10, 720)

    signal = gesture_log(1).rename(columns={"x": "x0", "y": "x1"})[["x0", "x1"]].eval("x2 = 1000 + x0")
    signal = signal.mask(np.random.default_rng(3).random(signal.shape) < 0.05)

    def classifier(x, y, **settings):
        return elmedge.ELMEnsembleClassifier(**settings).fit(x, y).model_

    default = classifier(frame, state)
    return {
        "mixed": Case(default, rows),
        "mixed-int8": Case(round_weights(default, "int8"), rows),
        "rules-int8": Case(round_weights(with_rules(default, (5,)), "int8"), rows),
        "regression": Case(elmedge.ELMEnsembleRegressor().fit(frame, amounts).model_, rows),
        "digits-float16": Case(round_weights(classifier(digits[:600], digit[:600]), "float16"), digits[-60:]),
        "fi-elm": Case(classifier(frame, state, method="fi-elm"), rows),
        "two-members": Case(classifier(frame, state, method="fi-elm", n_members=2, density_sum=1.4), rows),
        "twelve-members": Case(classifier(frame, state, method="fi-elm", n_members=12, activation="relu"), rows),
        "vote": Case(classifier(frame, state, method="mv-elm"), rows),
        "float64": Case(
            classifier(frame.assign(level=clock[:600]), clock[:600] > 1.7e9, method="fi-elm"),
            rows.assign(level=clock[600:]),
        ),
        "windows": Case(elmedge.ELMWindowClassifier(max_size="32KB").fit(*gestures(60)).model_, signal.iloc[:, :2]),
        "window-amounts-int8": Case(round_weights(window_model(task="regression"), "int8"), signal.add([0, 490, 0])),
        "sound": Case(sound_model(), pd.DataFrame({"sound": recording(RATE)[:8_000] / 32768})),
    }


def write_cases(folder):
    """NAME.elm, NAME.onnx, NAME.inline.onnx, the rows as NAME.csv or .wav, and the graph's input as NAME.json."""
    for name, case in cases().items():
        save_model(case.model, folder / f"{name}.elm")
        export_onnx(case.model, folder / f"{name}.onnx")
        report = export_onnx(case.model, folder / f"{name}.inline.onnx", inline=True)
        assert (report.input_type == "float64") == (name == "float64")
        if name == "sound":
            write(folder / f"{name}.wav", case.rows.sound.to_numpy())
        else:
            case.rows.to_csv(folder / f"{name}.csv", index=False)
        features = np.where(np.isnan(case.features), None, case.features).tolist()
        (folder / f"{name}.json").write_text(json.dumps({"type": report.input_type, "features": features}))
    return folder


def run_guest(*command, **environment):
    """The JSON that a program prints. A target that is not set up fails here; nothing skips."""
    inherited = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    done = subprocess.run(list(map(str, command)), env=inherited | environment, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def assert_wrapper_answers(report, name):
    """Check what guests/wrapper.py printed for one model."""
    case, answers = cases()[name], report["models"][name]
    assert answers["verify"]["passed"]
    assert answers["empty"] == 0
    records, schema = answers["records"], case.model.schema
    if schema.task == "regression":
        case.assert_parity([[record[f"prediction_{target}"] for target in schema.targets] for record in records])
    else:
        index = [schema.classes.index(record["prediction"]) for record in records]
        case.assert_parity([list(record["probabilities"].values()) for record in records], index)
