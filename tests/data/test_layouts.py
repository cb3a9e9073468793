"""Logs with takes, with rows that take turns, or with a window on each line."""

import numpy as np
import pandas as pd
import pytest

from elmedge import ELMWindowClassifier
from elmedge_runtime.errors import DataError
from tests.cli.running import predictions, run
from tests.cli.test_commands import report
from tests.data.recordings import START, assert_reads, lines_of, read, save, signal, windows_of

pytestmark = pytest.mark.usefixtures("in_folder")
LOG, OTHER = signal(), signal(pace=1.1, seed=1) + 5
ROWS, TIMES = lines_of(LOG), START + pd.to_timedelta(np.arange(120), "s")
NO_HEADER = {"no_header": True}


@pytest.mark.parametrize("chunk_rows", [None, 7, 40])
@pytest.mark.parametrize(("between", "after_row"), [([""], []), (["", " "], []), ([",,"], []), ([""], [""])])
def test_blank_lines_part_takes(between, after_row, chunk_rows):
    takes = LOG[:30], LOG[30:80], LOG[80:]
    lines = [line for take in takes for line in [*(x for row in lines_of(take) for x in (row, *after_row)), *between]]
    typing = assert_reads(save(["x,y,z", *lines]), *takes, reading={"chunk_rows": chunk_rows})
    assert (typing.warnings, typing.schema.window.takes) == ((), True)
    assert len(set(read("log.csv")[0].groups)) == 3


@pytest.mark.parametrize(
    "lines",
    [[x for row in ROWS for x in (row, "")], [*ROWS[:60], "", *ROWS[60:]], ["", *ROWS[:45], "", *ROWS[45:], ""]],
    ids=["after every row", "a stray", "strays at the ends too"],
)
def test_other_blank_lines_leave_one_recording(lines):
    assert_reads(save(["x,y,z", *lines]), LOG)


def test_a_stray_blank_line_does_not_cut_one_of_many_equal_takes():
    lines = [line for start in range(0, 120, 20) for line in [*ROWS[start : start + 20], ""]]
    assert_reads(save(["x,y,z", *lines[:30], "", *lines[30:]]), *(LOG[i : i + 20] for i in range(0, 120, 20)))


def test_a_row_of_totals_is_no_sample():
    path = save(["time,x,y,z", *lines_of(LOG.assign(time=TIMES), "{time},{x},{y},{z}"), "Total,1,2,3"])
    with pytest.raises(DataError, match="line 122: column 'time': 'Total' is not a time"):
        read(path)
    assert_reads(path, LOG, reading={"skip_bad_rows": True})


def long_format(tag="tag", value="value"):
    return LOG.assign(time=TIMES).melt("time", var_name=tag, value_name=value)


@pytest.mark.parametrize("time", [None, "time"])
@pytest.mark.parametrize(
    "arranged",
    [
        lambda log: log,
        lambda log: log.sort_values("time", kind="stable"),
        lambda log: log.sort_values("time", kind="stable", ascending=False),
        lambda log: log.assign(time=log.time + pd.to_timedelta(log.index // 120 * 30, "ms")).sort_values("time"),
        lambda log: log.assign(tag=log.tag.where(log.index != 7, "x ")),
        lambda log: log.assign(quality=192, unit="g").rename(columns={"tag": "TagName"}),
    ],
    ids=["by tag", "by time", "newest first", "polled in turn", "a tag spelt otherwise", "with other columns"],
)
def test_long_format_gives_a_channel_for_each_tag(arranged, time):
    dataset, typing = read(save(arranged(long_format())), time=time)
    assert sorted(typing.schema.names) == [*"xyz"]
    np.testing.assert_array_equal(dataset.features, windows_of(LOG[list(typing.schema.names)]))


def test_a_reading_that_long_format_lacks_is_missing_and_shifts_nothing():
    gapped = LOG.copy()
    gapped.loc[50, "x"] = np.nan
    assert_reads(save(long_format().drop(50).sort_values("time", kind="stable")), gapped, names="xyz", time="time")


def test_long_format_under_other_names_is_asked_about_and_then_predicted_alike():
    path = save(long_format("was", "Messwert").sort_values("time", kind="stable"))
    with pytest.raises(DataError, match=r"--series 'was'.*--channels-from 'was'"):
        read(path)
    run(f"train {path} --task anomaly --window 16 --channels-from was -o m.elm")
    assert predictions(f"m.elm {path}").equals(predictions(f"m.elm {save(LOG, 'wide.csv')}"))


@pytest.mark.parametrize("names", [("A", "B"), (1, 2)])
@pytest.mark.parametrize("burst", [1, 5])
def test_devices_that_take_turns_are_named_or_read_apart(names, burst):
    logs = [log.assign(ms=10 * log.index, device=name) for log, name in zip((LOG, OTHER), names, strict=True)]
    path = save(pd.concat(logs).sort_index(key=lambda index: index // burst, kind="stable"))
    for roles in ({}, {"time": "ms"}, {"ignore": ("device",)}):
        with pytest.raises(DataError, match="--series 'device'"):
            read(path, **roles)
    assert_reads(path, LOG, OTHER, series="device", time="ms")


def test_answers_for_devices_that_take_turns_have_the_files_row_numbers():
    logs = [log.assign(ms=10 * log.index, device=name) for log, name in ((LOG, "A"), (OTHER, "B"))]
    save(pd.concat(logs).sort_index(kind="stable").assign(state=lambda log: log.device + "!"))
    run("train log.csv --target state --window 16 --series device -o m.elm")
    answers = predictions("m.elm log.csv --keep device")
    assert answers.row.astype(int).tolist() == [*range(31, 240, 8), *range(32, 241, 8)]
    assert answers.device.tolist() == ["A"] * 27 + ["B"] * 27


def test_devices_with_no_telling_name_or_shared_time_are_noticed():
    logs = [LOG.assign(ms=10 * LOG.index + delay, side=side) for delay, side in ((0, "left"), (3, "right"))]
    with pytest.raises(DataError, match="--series 'side'"):
        read(save(pd.concat(logs).sort_values("ms")))


def test_text_that_merely_changes_often_names_no_device():
    status = np.random.default_rng(0).choice(["ok", "busy"], 120)
    assert_reads(save(LOG.assign(time=TIMES, status=status)), LOG)


def cases(length, channels, count=12):
    return [signal(length, 0.2 + 0.03 * i, i).to_numpy()[:, :channels] for i in range(count)]


@pytest.mark.parametrize(("length", "channels", "sign"), [(128, 1, " "), (64, 3, ","), (24, 1, "\t")])
def test_a_window_on_each_line(length, channels, sign):
    windows = cases(length, channels)
    path = save([sign.join(map(str, window.ravel())) for window in windows])
    assert_reads(path, *windows, window=length, reading=NO_HEADER)


@pytest.mark.parametrize(
    ("form", "target", "flag"),
    [("{label}\t{values}", "column1", "--no-header"), ("{values}\tc{label}", "column129", "--no-header")],
)
def test_a_label_in_the_line_is_the_target(form, target, flag):
    windows = [signal(128, 0.2 + i % 2, i).x for i in range(20)]
    values = ["\t".join(map(str, window)) for window in windows]
    save([form.format(label=i % 2, values=line) for i, line in enumerate(values)])
    assert report(f"train log.csv --target {target} {flag} --window 128 -o m.elm")["windows"]["learned"] == 20
    assert report(f"evaluate m.elm log.csv {flag}")["accuracy"] == 1
    answers = predictions(f"m.elm {save(values, 'new.csv')} --no-header")
    assert answers.row.astype(int).tolist() == list(range(1, 21))
    assert [label[-1] for label in answers.prediction] == ["0", "1"] * 10


def test_lines_that_could_be_windows_or_samples_need_an_option():
    noise = np.random.default_rng(0).normal(size=(40, 16)).round(2)
    path = save([",".join(map(str, row)) for row in noise])
    with pytest.raises(DataError, match="--per-line window or --per-line sample"):
        read(path, reading=NO_HEADER)
    assert_reads(path, noise, reading=NO_HEADER, per_line="sample")
    assert_reads(path, *noise, reading=NO_HEADER, per_line="window")
    smooth = np.hstack([signal(seed=seed) for seed in range(6)])[:, :16]
    assert_reads(save([",".join(map(str, row)) for row in smooth]), smooth, reading=NO_HEADER)


@pytest.mark.parametrize(("window", "words"), [(64, "give --window 128"), (100, "128 values do not make windows")])
def test_a_window_that_is_not_the_lines_is_refused(window, words):
    with pytest.raises(DataError, match=words):
        read(save([" ".join(map(str, case.ravel())) for case in cases(128, 1)]), window=window, reading=NO_HEADER)


def test_a_channel_that_float32_would_flatten_is_refused_with_the_remedy():
    with pytest.raises(DataError, match=r"'x' varies by about 0\.0\d+ around .* Subtract a constant such as 1e\+07"):
        read(save(LOG.assign(x=1e7 + 0.05 * LOG.x)))
    with pytest.raises(DataError, match="Subtract a constant"):
        ELMWindowClassifier().fit(1e7 + 0.05 * windows_of(LOG).astype(float), np.arange(27) % 2)
    counts = LOG.assign(x=(1e7 + 20 * LOG.x).round(), y=101_325 + 5 * LOG.y)  # float32 holds these well enough.
    assert_reads(save(counts), counts)
