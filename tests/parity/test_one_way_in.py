"""One corpus through the command line, the runtime's pipe, Predictor, the estimators and the C.

Each gives the same answers, or refuses. The estimators and the C take windows, which are cut here by hand.

What a pipe cannot know, since it cannot look ahead, is in BEYOND_A_PIPE. Besides those:
- for a model that was not trained on takes, the first blank line may be a stray, and is taken for one;
- a stream that is pushed to, in Python or C, never learns that a take has ended, so it pads none;
- a WAV header's length is not checked, and channels are mixed until they are heard to cancel.
"""

import ctypes
import io
import subprocess
import warnings
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
import soundfile

import elmedge
from elmedge_runtime import DataError, Predictor
from tests.c.cases import STRICT
from tests.cli.running import QUICK, on_device, run
from tests.events import wand
from tests.sound.sounds import RATE, clip, write, write_clips

RNG = np.random.default_rng(0)


class Case(NamedTuple):
    model: str
    content: bytes
    """A file, or what comes through a pipe."""
    in_memory: Any
    """What Predictor is given."""
    cut: Any
    """What the estimator is given: rows, or windows and short takes [channels, samples]. None if it must refuse."""


def table(rows):
    frame = pd.DataFrame(RNG.normal(size=(rows, 3)).round(3), columns=[*"abc"])
    return frame.assign(state=np.where(frame.a + frame.b > 0, "hot", "cold"))


def windows(samples, length, stride):
    samples = np.asarray(samples).reshape(len(samples), -1)
    return [samples[i : i + length].T for i in range(0, len(samples) - length + 1, stride)]


def text(frame, **settings):
    return frame.to_csv(index=False, **settings).encode()


def wav(samples, subtype="PCM_16"):
    soundfile.write(content := io.BytesIO(), samples, RATE, subtype, format="WAV")
    return content.getvalue()


def hourly(count, form):
    return pd.date_range("2024-04-02 13:00", periods=count, freq="h").strftime(form)


ROWS = table(12).drop(columns="state")
GAPS = ROWS.mask(RNG.random(ROWS.shape) < 0.1)
LOG = wand.log(1, seed=5)[0][[*"xyz"]][60:180].reset_index(drop=True)
LOG_WINDOWS = windows(LOG, 16, 4)
DAY_FIRST, MONTH_FIRST, MONTH_NAMED = (
    LOG.assign(time=hourly(len(LOG), f"{form} %H:%M")) for form in ("%d/%m/%Y", "%m/%d/%Y", "%d-%b-%Y")
)
TAKES = [pd.DataFrame(wand.gesture(name, RNG, 30).round(3), columns=[*"xyz"]) for name in wand.GESTURES]
COUNTS = np.rint(np.concatenate([clip(name, RNG) for name in ("up", "down")]) * 32768).astype(np.int16)
SOUND_WINDOWS = windows(COUNTS, 4_800, 640)
NOISY = b"\0\xfe\x03rl\x9c\n\x1b[0;32mI (31) boot: ESP-IDF v5.1\x1b[0m\n" + text(LOG).replace(
    b"\n", b"\n\x1b[0;33mW (99) wifi: lost\x1b[0m\n", 30
)

CORPUS = {
    "rows": Case("table", text(ROWS), ROWS, ROWS),
    "rows with gaps, in another order": Case("table", text(GAPS[[*"cab"]], sep=";"), GAPS[[*"cab"]], GAPS),
    "rows without a column": Case("table", text(ROWS[["a", "b"]]), ROWS[["a", "b"]], None),
    "a log": Case("log", text(LOG), LOG, LOG_WINDOWS),
    "day-first dates overnight": Case("log", text(DAY_FIRST), DAY_FIRST, LOG_WINDOWS),
    "month-first dates overnight": Case("log", text(MONTH_FIRST), MONTH_FIRST, LOG_WINDOWS),
    "named months": Case("log", text(MONTH_NAMED), MONTH_NAMED, LOG_WINDOWS),
    "boot noise and log lines": Case("log", NOISY, LOG, LOG_WINDOWS),
    "a log shorter than the window": Case("log", text(LOG[:10]), LOG[:10], None),
    "a short take": Case("takes", text(TAKES[0]), TAKES[0], [TAKES[0].to_numpy().T]),
    "short takes": Case(
        "takes",
        b"x,y,z\n" + b"\n".join(text(take, header=False) for take in TAKES),
        np.array([take.to_numpy().T for take in TAKES]),
        [take.to_numpy().T for take in TAKES],
    ),
    "a fragment of a take": Case("takes", text(TAKES[0][:9]), TAKES[0][:9], None),
    "int16 sound": Case("sound", wav(COUNTS), COUNTS, SOUND_WINDOWS),
    "bytes of sound": Case("sound", wav(COUNTS), COUNTS.tobytes(), SOUND_WINDOWS),
    "float sound": Case("sound", wav(COUNTS / 32768, "FLOAT"), COUNTS / 32768, [w / 32768 for w in SOUND_WINDOWS]),
    "a short clip": Case("sound", wav(COUNTS[:3_000], "PCM_24"), COUNTS[:3_000].tolist(), [COUNTS[None, :3_000]]),
    "channels that cancel": Case("sound", wav(np.column_stack([COUNTS, -COUNTS])), COUNTS, SOUND_WINDOWS),
}
BEYOND_A_PIPE = {
    "the newest row first": text(DAY_FIRST.assign(time=hourly(len(LOG), "%F %R"))[::-1]),
    "long format": text(LOG.rename_axis("t").reset_index().melt("t", var_name="tag").sort_values("t", kind="stable")),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("models")):
        table(100).to_csv("table.csv", index=False)
        run(f"train table.csv --target state {QUICK} -o table.elm")
        states = [pd.DataFrame(RNG.normal(0, size, (160, 3)), columns=[*"xyz"]).assign(state=size) for size in (1, 3)]
        pd.concat(states).assign(time=hourly(320, "%F %R")).to_csv("log.csv", index=False)
        run("train log.csv --target state --window 16 --time time -o log.elm")
        wand.write_takes(Path("takes"), 5, seed=0)
        run(f"train takes --label-from file --window {wand.WINDOW} -o takes.elm")
        write_clips("clips", 5, seed=0, names=("up", "down"))
        run("train clips --label-from folder --stride 640 -o sound.elm")
        for name in ("table", "log", "takes", "sound"):
            run(f"export {name}.elm -o {name}.c")
            subprocess.run(["gcc", *STRICT, "-shared", "-fPIC", f"{name}.c", "-lm", "-o", f"{name}.so"], check=True)
    return folder


@pytest.fixture(autouse=True)
def _among_the_models(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with warnings.catch_warnings(action="ignore"):
        yield


def probabilities(output):
    return pd.read_csv(io.StringIO(output)).filter(regex="^p_").to_numpy()


def command_line(model, content, status=0):
    Path("data").write_bytes(content)
    return run(f"predict {model}.elm data", status=status).stdout


def pipe(model, content):
    return on_device("predict", f"{model}.elm", stdin=content)


def in_c(model, cut):
    """Rows go to `predict`. A window is pushed a sample at a time, after holding the ends of a short take."""
    library, schema = ctypes.CDLL(f"./{model}.so"), Predictor(f"{model}.elm").schema
    answers, stream = np.zeros((len(cut), len(schema.classes)), np.float32), np.zeros(1 << 17)
    for features, answer in zip(np.asarray(cut), answers, strict=True):
        if not schema.window:
            getattr(library, f"{model}_predict")(features.astype(np.float32).ctypes, answer.ctypes)
            continue
        missing = schema.window.length - features.shape[1]
        samples = features.T[(np.arange(schema.window.length) - missing // 2).clip(0, features.shape[1] - 1)]
        getattr(library, f"{model}_stream_init")(stream.ctypes)
        if samples.dtype == np.int16:
            library.sound_push_block(stream.ctypes, samples.ctypes, ctypes.c_size_t(len(samples)), answer.ctypes)
            continue
        for sample in np.ascontiguousarray(samples, np.float32):
            getattr(library, f"{model}_push")(stream.ctypes, sample.ctypes, answer.ctypes)
    return answers


@pytest.mark.parametrize("name", [name for name, case in CORPUS.items() if case.cut is not None])
def test_every_way_in_gives_the_same_answers(name):
    model, content, in_memory, cut = CORPUS[name]
    answers = {
        "command line": probabilities(command_line(model, content)),
        "pipe": probabilities(pipe(model, content).stdout.decode()),
        "Predictor": Predictor(f"{model}.elm").predict_proba(in_memory),
        "estimator": elmedge.load(f"{model}.elm").predict_proba(cut),
    }
    expected = in_c(model, cut)
    np.testing.assert_allclose(expected.sum(axis=1), 1, atol=1e-5)
    for way, given in answers.items():
        np.testing.assert_allclose(given, expected, atol=2e-4, err_msg=way)


@pytest.mark.parametrize("name", [name for name, case in CORPUS.items() if case.cut is None])
def test_every_way_in_refuses_alike(name):
    model, content, in_memory, _ = CORPUS[name]
    command_line(model, content, status=1)
    piped = pipe(model, content)
    assert (piped.returncode, piped.stderr[:6]) == (1, b"Error:")
    with pytest.raises(DataError):
        Predictor(f"{model}.elm").predict(in_memory)
    with pytest.raises(DataError):
        elmedge.load(f"{model}.elm").predict(in_memory if model == "table" else in_memory.to_numpy().T[None])


@pytest.mark.parametrize("name", BEYOND_A_PIPE)
def test_a_pipe_fails_where_a_file_must_be_rearranged(name):
    given = probabilities(command_line("log", BEYOND_A_PIPE[name]))
    np.testing.assert_allclose(given, in_c("log", LOG_WINDOWS), atol=2e-4)
    assert pipe("log", BEYOND_A_PIPE[name]).returncode == 1


def test_a_stream_takes_sound_in_any_form():
    expected, predictor = in_c("sound", SOUND_WINDOWS[:2]), Predictor("sound.elm")
    samples, stream = COUNTS[:5_440], predictor.stream()
    pushed = [answer for sample in (*samples[:5_000], *samples[5_000:].tolist()) if (answer := stream.push(sample))]
    for answers in (pushed, predictor.stream().push_block(samples.tobytes()), predictor.stream().push_block(samples)):
        np.testing.assert_allclose([[*answer.probabilities.values()] for answer in answers], expected, atol=2e-4)
    with pytest.raises(DataError, match="16-bit"):
        stream.push_block(COUNTS.astype(np.int32) << 16)


def test_an_estimator_learns_int16_sound_as_fractions():
    counts = RNG.normal(0, 900, (24, 2_400)).astype(np.int16)
    of_counts, of_fractions = (elmedge.ELMAnomalyDetector(rate=RATE).fit(X) for X in (counts, counts / 32768))
    np.testing.assert_array_equal(of_counts.score_samples(counts), of_fractions.score_samples(counts / 32768))


def test_an_estimator_sets_the_rate_of_false_events_as_train_does():
    labels = np.repeat(["quiet", "up"], [24, 12])
    X = np.array([clip(name, RNG) for name in labels], np.float32)
    for i, (label, samples) in enumerate(zip(labels, X, strict=True)):
        write(f"wake/{label}/{i:02}.wav", samples, subtype="FLOAT")
    run("train wake --label-from folder --background quiet --false-per-hour 600 -o wake.elm")
    fitted = elmedge.ELMWindowClassifier(rate=RATE, background="quiet", false_per_hour=600).fit(X, labels)
    assert fitted.model_.training["validation"]["false_per_hour"] == 600
    assert fitted.model_.schema.events == Predictor("wake.elm").schema.events
    with pytest.raises(DataError, match="minutes of background"):
        fitted.set_params(false_per_hour=1).fit(X, labels)
