"""int16 samples, and a stream that is filled in one place and answered in another."""

from dataclasses import replace

import numpy as np
import pytest

import elmedge
from elmedge_exporters.c.check import run_source
from elmedge_exporters.c.source import write_source
from elmedge_exporters.fronts.window import WindowEmitter
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.writing.c_text import braced, number_literals
from elmedge_runtime import DataError
from elmedge_runtime.model.window import Channel
from tests.anomaly.device import Device
from tests.anomaly.machines import detector, readings, vibrations
from tests.builders import random_model
from tests.c.test_arithmetic import SANITIZED
from tests.c.test_export import call, no_compiler, run_main  # noqa: F401
from tests.signals.models import window_model


def on_counts(model):
    """Its channels become a sensor's counts, with spreads from half a count to 4,096."""
    channels = tuple(Channel(center, exponent, 1.0) for center, exponent in ((-812.3, 5), (16_000.5, 12), (3.0, -1)))
    ends = [(np.floor(c.center - 3 * 2.0**c.exponent), np.ceil(c.center + 3 * 2.0**c.exponent)) for c in channels]
    columns = tuple(replace(c, low=low, high=high) for c, (low, high) in zip(model.schema.columns, ends, strict=True))
    return replace(model, front=replace(model.front, channels=channels), schema=replace(model.schema, columns=columns))


COUNTS = on_counts(window_model())


def run(model, rows, *options):
    return run_source(write_source(lower_for_c(model, *options), "pump", "pump.h"), SANITIZED, rows)


@pytest.mark.parametrize("arithmetic", ["float", "integer"])
def test_int16_samples_give_what_the_same_numbers_give_as_floats(arithmetic):
    rows = np.nan_to_num(COUNTS.synthetic(40)[:40]).clip(-32768, 32767).astype(np.int16)
    rows[:8] = np.random.default_rng(0).choice([-32768, 32767, 0], rows[:8].shape)
    as_floats = run(COUNTS, rows.astype(np.float32), "int8", arithmetic)
    as_counts = run(COUNTS, rows, "int8", arithmetic, "int16")
    np.testing.assert_array_equal(as_counts.results, as_floats.results)
    assert as_counts.self_test_failures == 0


def test_each_channel_is_scaled_by_its_own_data_and_the_cost_of_rounding_is_measured(tmp_path, monkeypatch):
    """An accelerometer in g, which clips at 4, beside a gyroscope in degrees a second and a sensor in counts."""
    model, ends = window_model(), (4, 2000, 900)
    channels = Channel(0.1, -1, 0.013), Channel(0.3, 7, 0.73), Channel(3.0, 5, 4.0)
    columns = tuple(replace(c, low=-end, high=end) for c, end in zip(model.schema.columns, ends, strict=True))
    model = replace(model, front=replace(model.front, channels=channels), schema=replace(model.schema, columns=columns))
    report = elmedge.export(model, tmp_path / "pump.c", input_type="int16")
    assert "#define PUMP_COUNTS_PER_UNIT {4096.0f, 8.0f, 1.0f}" in (tmp_path / "pump.h").read_text()
    assert report.rounding.max_error < 0.1
    monkeypatch.setattr(WindowEmitter, "counts_per_unit", np.ones((3, 1)))
    with pytest.warns(UserWarning, match="Rounding samples to int16 changes"):
        assert elmedge.export(model, tmp_path / "pump.c", input_type="int16").rounding.max_error > 0.2


def test_a_model_of_small_units_is_given_a_scale_and_says_so(tmp_path):
    model = window_model(channels=1)
    report = elmedge.export(model, tmp_path / "pump.c", input_type="int16")
    assert (report.input_type, report.parity.passed) == ("int16", True)
    assert "'x0' by 8192" in report.notes[0]
    assert "#define PUMP_COUNTS_PER_UNIT {8192.0f}" in (tmp_path / "pump.h").read_text()
    wave = np.sin(0.37 * np.arange(37))
    body = f"""
        const int16_t window[] = {braced(number_literals(np.rint(8192 * wave).astype(np.int16)))};
        float p[3];
        pump_predict(window, p);
        printf("%d %f", pump_check(window, NULL), (double)p[0]);
    """
    warnings, probability = run_main(tmp_path, ["pump"], body).split()
    assert (warnings, float(probability)) == (b"0", pytest.approx(model(wave[None, None])[0, 0], abs=1e-3))
    assert elmedge.export(COUNTS, tmp_path / "pump.c", input_type="int16").notes == ()


def test_int16_is_refused_for_a_table(tmp_path):
    with pytest.raises(DataError, match="window models"):
        elmedge.export(random_model(), tmp_path / "pump.c", input_type="int16")


# Each sample is its own number, so a window shows which samples it was made of.
QUEUE = """
    static pump_stream stream;
    static int16_t buffer[8 * PUMP_N_CHANNELS];
    pump_queue queue;
    int lost = 0;
    pump_stream_init(&stream);
    pump_queue_init(&queue, buffer, 8);
    for (int16_t t = 0; t < 120; t++) {
        const int16_t sample[] = {t, 0, (int16_t)-t};
        lost += pump_store(&queue, sample) == PUMP_ERROR_FULL;
        while (t % 7 == 6 && t != 55 && pump_drain(&queue, &stream)) {
            printf("%d:%d:%d ", stream.ring[0], stream.ring[PUMP_WINDOW - 1], stream.ring[2 * PUMP_WINDOW]);
        }
    }
    printf("%d", lost);
"""


@pytest.mark.usefixtures("no_compiler")
def test_a_queue_keeps_the_order_and_no_window_spans_lost_samples(tmp_path):
    elmedge.export(COUNTS, tmp_path / "pump.c", input_type="int16")
    *windows, lost = run_main(tmp_path, ["pump"], QUEUE).decode().split()
    # The reader misses its turn at 55, so samples 56 to 62 are lost.
    assert windows == [f"{first}:{first + 36}:{-first}" for first in (0, 5, 10, 15, 63, 68, 73, 78)]
    assert lost == "7"


THREADS = """
#include <pthread.h>
#include <sched.h>
#include "pump.h"
static pump_queue queue;
static volatile int finished;
static void *sample(void *unused)
{
    for (int t = 0; t < 200000; t++) {
        const float values[] = {(float)t, 0.0f, (float)-t};
        if (pump_store(&queue, values)) sched_yield();
    }
    finished = 1;
    return unused;
}
int main(void)
{
    static pump_stream stream;
    static float buffer[200 * PUMP_N_CHANNELS];
    pthread_t writer;
    int windows = 0;
    pump_stream_init(&stream);
    pump_queue_init(&queue, buffer, 200);
    pthread_create(&writer, 0, sample, 0);
    while (!finished) {
        if (!pump_drain(&queue, &stream)) { sched_yield(); continue; }
        windows++;
        for (int t = 0; t < PUMP_WINDOW; t++) {
            if (stream.ring[t] != stream.ring[0] + t || stream.ring[2 * PUMP_WINDOW + t] != -stream.ring[t]) return 1;
        }
    }
    return windows < 10;
}
"""


@pytest.mark.usefixtures("no_compiler")
def test_a_writer_on_another_thread_never_tears_a_window(tmp_path):
    elmedge.export(COUNTS, tmp_path / "pump.c")
    (tmp_path / "main.c").write_text(THREADS)
    call("gcc", "-O2", "-pthread", "main.c", "pump.c", "-lm", "-o", "main", cwd=tmp_path)
    call("./main", cwd=tmp_path)


@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.usefixtures("no_compiler")
def test_a_detectors_stream_answers_with_what_it_has_learned(tmp_path):
    model = detector(vibrations(60, 0)[..., :50], max_size=20_000, updatable=True)
    elmedge.export(model, tmp_path / "pump.c")
    window = (3 * vibrations(1, 1)[..., :50] + 5).astype(np.float32)
    body = f"""
        static const float window[] = {braced(number_literals(window.ravel()))};
        static pump_state state;
        static pump_stream stream;
        float trained, learned, streamed = 0, sample[PUMP_N_CHANNELS];
        pump_init(&state);
        pump_stream_init(&stream);
        for (int i = 0; i < 400; i++) pump_learn(&state, window);
        for (int t = 0; t < PUMP_WINDOW; t++) {{
            for (int c = 0; c < PUMP_N_CHANNELS; c++) sample[c] = window[c * PUMP_WINDOW + t];
            if ((pump_push_score(&state, &stream, sample, &streamed) < 0) != (t < PUMP_WINDOW - 1)) return 1;
        }}
        pump_predict(window, &trained);
        pump_score(&state, window, &learned);
        printf("%f %f %f", (double)trained, (double)learned, (double)streamed);
    """
    trained, learned, streamed = map(float, run_main(tmp_path, ["pump"], body).split())
    assert streamed == learned < 1 < trained


def test_every_two_bit_flip_in_a_state_is_noticed(tmp_path):
    """Every pair of bits in each two neighbouring words at the start, and pairs drawn from all over."""
    device, rng = Device(detector(readings(200, 0, 3), updatable=True), tmp_path), np.random.default_rng(0)
    device.learn(readings(100, 1, 3))
    sound, bits = device.state.copy(), 8 * len(device.state)
    near = [(first, second) for first in range(448) for second in range(first + 1, first + 64)]
    for pair in [*near, *rng.choice(bits, (20_000, 2)).tolist()]:
        if pair[0] != pair[1]:
            device.state[:] = sound
            for bit in pair:
                device.state[bit // 8] ^= 1 << bit % 8
            assert device.forget(1.0) == -16, pair
    device.state[:] = sound
    assert device.forget(1.0) == 0
