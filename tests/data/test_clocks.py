"""Which columns of a log are clocks, how they are written, and what counts as a gap."""

import numpy as np
import pandas as pd
import pytest

from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles, Seconds
from elmedge.data.loading import load_dataset
from elmedge_runtime.errors import DataError
from elmedge_runtime.input.cutting import Cutter
from elmedge_runtime.input.logs import read_sides
from elmedge_runtime.model.schema import Windowing
from tests.data.recordings import START, assert_reads, lines_of, read, save, signal, windows_of

pytestmark = pytest.mark.usefixtures("in_folder")
N = 320
LOG, ROWS, RNG = signal(N), np.arange(N), np.random.default_rng(0)
CLOCKS = {
    "even": ROWS * 8.548,
    "rounded": (7000 + ROWS * 8.548).astype(int),
    "jittered": (ROWS * 0.01 + RNG.uniform(0, 0.004, N)).round(4),
    "loop with delays": RNG.integers(8, 13, N).cumsum(),
    "with a pause": ROWS * 20 + 5000 * (ROWS > 200),
    "restarted": ROWS % 110 * 20,
    "with a unit": [f"{10 * row} ms" for row in ROWS],
    "coarse": 500 + ROWS // 10,
    "wrapped": (2**32 - 10**6 + ROWS * 10_000) % 2**32,
}
SENSORS = {
    "noisy ramp": (20 + 0.01 * ROWS + RNG.normal(0, 0.02, N)).round(2),
    "quiet ramp": (20 + 0.05 * ROWS + np.random.default_rng(1).normal(0, 0.01, N)).round(3),
    "warming up": (60 - 40 * np.exp(-ROWS / 400)).round(3),
    "never falling": np.abs(RNG.normal(size=N)).cumsum().round(2),
    "in steps of a tenth": (20 + ROWS / 200).round(1),
}


@pytest.mark.parametrize("kind", CLOCKS)
def test_a_clock_is_known_by_its_values(kind):
    assert_reads(save(LOG.assign(X_Value=CLOCKS[kind])), LOG, names="xyz")


@pytest.mark.parametrize("name", ["probe", "T"])
@pytest.mark.parametrize("kind", SENSORS)
def test_a_sensor_that_rises_is_no_clock(kind, name):
    log = LOG.assign(**{name: SENSORS[kind]})
    assert_reads(save(log), log)


def test_a_clock_is_found_among_many_short_files():
    paths = [save(signal(16, seed=i).assign(timestamp=10 * np.arange(16)), f"{i}.csv") for i in range(30)]
    assert read(*paths)[1].schema.names == ("x", "y", "z")


@pytest.mark.parametrize(
    ("name", "times"),
    [("time", START + pd.to_timedelta(ROWS, "s")), ("time_ms", ROWS * 10), ("Zeit", ROWS * 0.25)],
    ids=["dates", "named", "unnamed"],
)
@pytest.mark.parametrize("given", [False, True])
def test_a_newest_first_log_is_read_in_time_order(name, times, given):
    log = pd.concat([pd.DataFrame({name: times}), LOG], axis=1)
    typing = assert_reads(save(log[::-1]), LOG, time=name if given else None, reading={"chunk_rows": 50})
    assert "newest first" in "".join(typing.warnings)


def test_an_unknown_column_that_falls_evenly_is_asked_about():
    path = save(LOG.assign(tau=ROWS * 8.548)[::-1])
    with pytest.raises(DataError, match="give --time 'tau'"):
        read(path)
    assert_reads(path, LOG, time="tau")
    assert_reads(path, LOG[::-1], ignore=("tau",))


def test_row_numbers_beside_falling_dates_are_no_channel():
    assert_reads(save(LOG.assign(time=START + pd.to_timedelta(ROWS, "s"))[::-1].assign(no=ROWS)), LOG)


def test_a_countdown_does_not_turn_a_log_round():
    log = pd.concat([pd.DataFrame({"remaining_time": 2.5 * (N - ROWS)}), LOG], axis=1)
    assert_reads(save(log), LOG, ignore=("remaining_time",))


def test_a_bad_cell_of_a_newest_first_log_is_named_by_its_line():
    log = LOG.astype(object).assign(time_ms=ROWS * 10)
    log.loc[100, "x"] = "err"
    with pytest.raises(DataError, match="line 221, column 'x'"):
        read(save(log[::-1]))
    typing = read("log.csv", reading={"skip_bad_rows": True})[1]
    assert typing.windows["learned"] == 22 + 51
    assert "line 221" in "".join(typing.warnings)


@pytest.mark.parametrize(
    "form",
    [
        "%H:%M:%S",
        "%H:%M:%S.%f",
        "%I:%M:%S %p",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M:%S,%f",
        "%d-%b-%Y %H:%M:%S",
        "%b %d, %Y %H:%M:%S",
        "%Y/%m/%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
@pytest.mark.parametrize("day", ["2024-03-25", "2024-03-04", "2024-03-12"])
def test_a_clock_runs_through_midnight_however_it_is_written(form, day):
    times = (pd.Timestamp(f"{day} 23:58:00") + pd.to_timedelta(ROWS, "s")).strftime(form)
    window = assert_reads(save(LOG.assign(time=times)), LOG, time="time").schema.window
    assert (window.period, window.rate) == (1, 1)
    assert len(Cutter(window).ends(N, *read_sides(window, None, list(times)))) == 77


def test_dates_that_could_be_either_way_round_need_an_option_if_the_order_hangs_on_it():
    days = np.where(ROWS < 160, "05/03/2024 ", "02/04/2024 ")
    path = save(LOG.assign(time=days + (START + pd.to_timedelta(ROWS, "s")).strftime("%H:%M:%S")))
    with pytest.raises(DataError, match="--day-first or --month-first"):
        read(path, time="time")
    assert read(path, time="time", reading={"day_first": True})[1].windows["learned"] == 2 * 37


@pytest.mark.parametrize("bits", [16, 32])
def test_a_counter_that_wraps_keeps_its_rows_in_order(bits):
    typing = assert_reads(save(LOG.assign(micros=(ROWS * 500 - 20_000) % 2**bits)), LOG, time="micros")
    assert (typing.schema.window.period, typing.schema.window.rate, typing.warnings) == (500, 2000, ())


def test_whole_seconds_on_a_longer_period_are_no_gaps():
    times = (START + pd.to_timedelta(ROWS * 1.045, "s")).strftime("%F %T")
    typing = assert_reads(save(LOG.assign(time=times)), LOG, time="time", window=32)
    assert typing.schema.window.period == pytest.approx(1.045, abs=0.005)


def test_a_few_skipped_samples_cost_no_window_and_a_pause_is_counted():
    steps = np.where(ROWS % 50 == 49, 40, 10)
    assert_reads(save(LOG.assign(ms=steps.cumsum())), LOG, time="ms")
    steps[160] = 500
    typing = read(save(LOG.assign(ms=steps.cumsum())), time="ms")[1]
    assert typing.windows["learned"] == 2 * 37
    assert "crosses: 1. The gaps cost 3 of 77 windows." in "".join(typing.warnings)


def test_the_cutter_gives_the_same_windows_a_row_at_a_time():
    times = np.random.default_rng(1).choice([10.0, 30, 400], 2000, p=[0.7, 0.29, 0.01]).cumsum() % 2**16
    window = Windowing(8, 2, time="t", period=10, gap=15)
    cutter = Cutter(window)
    one_by_one = [row for row in range(2000) if len(cutter.ends(1, None, times[row : row + 1]))]
    assert one_by_one == Cutter(window).ends(2000, None, times).tolist()


def test_a_lone_blank_line_parts_recordings_where_the_clock_jumps():
    lines = lines_of(LOG.assign(t=10 * ROWS + 900 * (ROWS >= 50)), "{t},{x},{y},{z}")
    assert_reads(save(["time_ms,x,y,z", *lines[:50], "", *lines[50:]]), LOG[:50], LOG[50:])


def test_captures_with_and_without_a_clock_train_together():
    save(LOG.assign(time_ms=10 * ROWS), "a.csv")
    typing = read("a.csv", save(LOG, "b.csv"))[1]
    assert (typing.schema.names, typing.schema.window.rate) == (("x", "y", "z"), 100)


def test_a_stated_rate_is_kept_and_serves_a_window_in_seconds():
    window = read(save(LOG), rate=62.5, window=Seconds(0.4))[1].schema.window
    assert (window.rate, window.length) == (62.5, 25)


@pytest.mark.parametrize("clock", [{}, {"date": START + pd.to_timedelta(ROWS, "h")}, {"step": ROWS}])
def test_a_single_series_is_forecast_from_its_own_past(clock):
    with open_table([save(LOG[["x"]].assign(**clock))], ReadOptions()) as table:
        rows, _ = load_dataset(table, Roles(("x",), "regression", window=8, horizon=3))
    np.testing.assert_allclose(rows.features, windows_of(LOG.x[:-3], length=8, stride=1))
    np.testing.assert_array_equal(rows.targets[:, 0], LOG.x[10:])
