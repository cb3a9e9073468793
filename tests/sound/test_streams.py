"""A stream of sound, in C and in Python, gives the answers of whole windows."""

import ctypes
import subprocess

import numpy as np
import pytest

from elmedge_exporters.c.file import export_c
from elmedge_exporters.onnx.file import export_onnx
from elmedge_runtime import DataError, Predictor
from elmedge_runtime.files.elm import save_model
from tests.c.cases import STRICT
from tests.sound.models import sound_model, spotter_model
from tests.sound.sounds import clip

NOT_READY = -100


class Firmware:
    def __init__(self, model, folder, **options):
        export_c(model, folder / "m.c", **options)
        (folder / "size.c").write_text('#include "m.h"\nconst int stream_bytes = (int)sizeof(m_stream);\n')
        subprocess.run(
            ["gcc", "-O0", *STRICT, "-shared", "-fPIC", "m.c", "size.c", "-lm", "-o", "m.so"], cwd=folder, check=True
        )
        self.library = ctypes.CDLL(str(folder / "m.so"))
        self.stream, self.results = (
            np.zeros(ctypes.c_int.in_dll(self.library, "stream_bytes").value, np.uint8),
            np.zeros(3, np.float32),
        )

    def call(self, function, *arguments):
        passed = [given.ctypes if isinstance(given, np.ndarray) else given for given in arguments]
        return getattr(self.library, f"m_{function}")(*passed)

    def blocks(self, samples, size):
        """The answers to int16 samples, given so many at a time."""
        answers = []
        for start in range(0, len(samples), size):
            block = samples[start : start + size]
            if self.call("push_block", self.stream, block, ctypes.c_size_t(len(block)), self.results) != NOT_READY:
                answers.append(self.results.copy())
        return np.array(answers)


def recording(rate):
    """Words and a stretch of digital silence, on an offset, in int16."""
    rng = np.random.default_rng(1)
    parts = [clip("up", rng, rate), np.zeros(rate // 4), clip("flat", rng, rate), clip("down", rng, rate) / 30]
    return np.rint(np.concatenate(parts) * 32768 + 900).astype(np.int16)


def expected(model, samples):
    window = model.schema.window
    starts = range(0, len(samples) - window.length + 1, window.stride)
    return model(np.array([samples[start : start + window.length] for start in starts])[:, None])


@pytest.mark.parametrize(
    ("build", "rate", "length", "stride", "input_type"),
    [
        (spotter_model, 8_000, 5_000, None, "int16"),
        (spotter_model, 8_000, 5_200, 1_600, None),  # An odd count of frames, and a stride of no whole tiles.
        (sound_model, 8_000, 4_000, None, "int16"),
        (sound_model, 16_000, 7_001, 320, None),  # Many windows are open at once.
        (sound_model, 11_025, 3_000, 7 * 220, None),
        (sound_model, 44_100, 13_000, 21 * 882, "int16"),  # Windows leave gaps between them.
    ],
)
def test_blocks_of_any_size_give_the_answers_of_whole_windows(build, rate, length, stride, input_type, tmp_path):
    model, samples = build(rate, length, stride), recording(rate)
    firmware, answers = Firmware(model, tmp_path, input_type=input_type), expected(model, samples / 32768)
    assert np.ptp(answers, axis=0).max() > 0.1
    for size in (1, 97, model.schema.window.stride):
        firmware.call("stream_init", firmware.stream)
        np.testing.assert_allclose(firmware.blocks(samples, size), answers, atol=1e-4)
    firmware.call("stream_init", firmware.stream)
    np.testing.assert_allclose(firmware.blocks(samples, len(samples)), answers[-1:], atol=1e-4)


def test_single_samples_may_be_missing_or_infinite_and_the_stream_stands_for_the_window(tmp_path):
    model, samples = sound_model(), (recording(8_000) / 32768).astype(np.float32)
    samples[[1_000, 1_001, 9_000]], samples[5_000] = np.nan, np.inf
    firmware, statuses, answers = Firmware(model, tmp_path), [], []
    for i in range(len(samples)):
        if firmware.call("add_sample", firmware.stream, samples[i:]):
            statuses.append(firmware.call("predict", firmware.stream, firmware.results))
            answers.append(firmware.results.copy())
            firmware.stream = firmware.stream.copy()
        elif i % 640 == 160:  # Among these is the first sample after each answer.
            assert firmware.call("predict", firmware.stream, firmware.results) == NOT_READY
    starts = model.schema.window.stride * np.arange(len(answers))
    spoilt = (starts <= 5_000) & (starts + 4_000 > 5_000)
    assert (np.array(statuses) < 0).tolist() == spoilt.tolist()
    np.testing.assert_allclose(np.array(answers)[~spoilt], expected(model, samples)[~spoilt], atol=1e-4)


def test_python_takes_blocks_and_whole_recordings_through_onnx(tmp_path):
    model, samples = sound_model(), recording(8_000)
    export_onnx(model, tmp_path / "m.onnx")
    predictor, answers = Predictor(tmp_path / "m.onnx"), expected(model, samples / 32768)
    stream = predictor.stream()
    pushed = [answer for block in np.array_split(samples, 9) for answer in stream.push_block(block)]
    np.testing.assert_allclose([list(answer.probabilities.values()) for answer in pushed], answers, atol=1e-4)
    np.testing.assert_allclose(predictor.predict_proba(samples), answers, atol=1e-4)
    np.testing.assert_allclose(
        list(predictor.predict_one(samples[:4_000]).probabilities.values()), answers[0], atol=1e-4
    )


def test_integer_arithmetic_is_refused_with_the_reason(tmp_path):
    save_model(model := sound_model(), tmp_path / "m.elm")
    with pytest.raises(DataError, match=r"does not cover sound.*FPU"):
        export_c(model, tmp_path / "m.c", arithmetic="integer")
