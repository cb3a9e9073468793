"""What each column is taken to mean."""

import numpy as np
import pandas as pd
import pytest

from elmedge import ELMClassifier
from elmedge_runtime import DataError
from elmedge_runtime.input.rows import to_features
from tests.cli.running import run
from tests.data.samples import fans, load, load_frame

N = 200
FANS = fans(N)
RNG = np.random.default_rng(1)
TIMES = pd.date_range("2024-03-01", periods=N, freq="7h")


def some(*values):
    return np.resize(np.array(values, dtype=object), N)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", range(1, N + 1), "numbers the rows"),
        ("uptime_ms", range(777, 777 + 10 * N, 10), "numbers the rows"),
        ("countdown", range(9_000, 9_000 - N, -1), "numbers the rows"),
        ("", RNG.permutation(5 * N)[:N], "identifier"),
        ("PumpID", RNG.permutation(5 * N)[:N], "identifier"),
        ("tag", [f"F-{i:04}" for i in range(N)], "identifier"),
        ("ticket", [f"PC {i}" if i % 4 == 0 else 17_000 + i for i in range(N)], "identifier"),
        ("remark", [f"checked by shift {i}" for i in range(N)], "free text"),
        ("when", TIMES, "dates or times"),
        ("day", TIMES.strftime("%d.%m.%Y"), "dates or times"),
        ("day", TIMES.strftime("%b %d, %Y"), "dates or times"),
        ("clock", TIMES.strftime("%H:%M"), "dates or times"),
        ("timestamp", 1_700_000_000_000 + 250 * np.arange(N), "timestamps"),
        ("date", TIMES.strftime("%Y%m%d"), "timestamps"),
        ("date", 45_000 + np.arange(N) // 3, "dates"),
        ("spare", some("", "n/a"), "no values"),
        ("plant", some("Ulm"), "same text"),
    ],
)
def test_a_column_with_nothing_to_teach_is_left_out(tmp_path, name, values, reason):
    dataset, typing, _ = load_frame(tmp_path, FANS.assign(**{name: values}))
    assert dataset.schema.names == ("heat", "flow", "rpm", "hall")
    assert reason in typing.left_out[name or "Unnamed: 5"]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("load", np.sort(RNG.permutation(5 * N)[:N]), "numeric"),
        ("NO", RNG.permutation(5 * N)[:N], "numeric"),
        ("humid", RNG.permutation(5 * N)[:N], "numeric"),
        ("setpoint", range(300, 300 + N), "numeric"),
        ("h", (5 + np.arange(N)) % 24, "numeric"),
        ("run_time", np.arange(N) * 0.5, "numeric"),
        ("timestamp", 1.7e9 + RNG.integers(-10, 11, N), "numeric"),
        ("constant", some(4), "numeric"),
        ("doors", some(2, 4, "more"), "category"),
        ("dose", some("10mg", "20mg"), "category"),
        ("sign", some("+", "-"), "category"),
        ("cover", some("None", "NA"), "category"),
        ("running", some("true", "false"), "category"),
    ],
)
def test_a_measurement_is_kept(tmp_path, name, values, kind):
    column = load_frame(tmp_path, FANS.assign(**{name: values}))[0].schema.columns[-1]
    assert (column.name, column.kind) == (name, kind)


@pytest.mark.parametrize(
    "values",
    [
        FANS.heat.astype(str).mask(FANS.index % 10 < 7, "ERR"),
        FANS.heat.astype(str) + some(" kg", " lb"),
        FANS.heat.astype(str).mask(FANS.index % 5 == 0, "about " + FANS.heat.astype(str)),
        pd.Series(some(*range(40), *(f"over {i}" for i in range(15)))),
        some(0, 1, "inf"),
        FANS.rpm.map("${:,}".format),
        (FANS.heat - 41).round(2).map(lambda x: f"{-x}-" if x < 0 else x),
        pd.Series(some(0, 1, 2)).mask(FANS.index == 9, "l"),
    ],
)
def test_spoilt_numbers_never_become_categories(tmp_path, values):
    with pytest.raises(DataError, match=r"line \d+, column 'x': .* is (not a number|infinite)"):
        load_frame(tmp_path, FANS.assign(x=values))


def test_overrides(tmp_path):
    frame = FANS.assign(n=range(N), gear=some(1, "2.0", 3), tag=[f"F{i}" for i in range(N)])
    roles = {"ignore": ("FLOW",), "include": ("n", "tag"), "categorical": ("gear",)}
    columns = {column.name: column for column in load_frame(tmp_path, frame, roles=roles)[0].schema.columns}
    assert list(columns) == ["heat", "rpm", "hall", "n", "gear", "tag"]
    assert (columns["n"].high, columns["gear"].categories, len(columns["tag"].categories)) == (
        N - 1,
        ("1", "2", "3"),
        N,
    )
    with pytest.raises(DataError, match="both --target and --ignore"):
        load_frame(tmp_path, frame, roles={"ignore": ("fault",)})


def test_a_nearly_empty_text_column_is_not_missed_by_the_sample(tmp_path):
    frame = fans(60_000).assign(remark="")
    frame.loc[[31_000, 52_001], "remark"] = "oiled"
    assert load_frame(tmp_path, frame, chunk_rows=9_000)[0].schema.columns[-1].categories == ("oiled",)


def test_the_users_markers_hold_in_every_column(tmp_path):
    frame = FANS.astype({"heat": object})
    frame.loc[:2, "heat"], frame.loc[0, "hall"], frame.loc[5, "fault"] = ["-999", "-999.0", "off"], "off", "off"
    dataset, _, _ = load_frame(tmp_path, frame, missing=("-999", "off"))
    assert np.isnan(dataset.features).sum(axis=0).tolist() == [3, 0, 0, 1]
    assert (len(dataset), dataset.schema.missing_markers) == (N - 1, ("-999", "off"))


@pytest.mark.parametrize(
    ("values", "match_case", "categories", "warning"),
    [
        (["ok"] * 9 + ["OK"], None, ("ok", "z"), "--match-case"),
        (["ok"] * 9 + ["OK"], True, ("OK", "ok", "z"), None),
        (["mW", "MW"], None, ("MW", "mW", "z"), "--ignore-case"),
        (["mW", "mW", "MW"], False, ("mW", "z"), None),
        (["a"] * 9 + ["A"], None, ("A", "a", "z"), None),
        (["ok"] * 9 + ["ok."], None, ("ok", "ok.", "z"), "punctuation"),
        (["é", "e\u0301 "], None, ("z", "é"), None),
    ],
)
def test_spellings_that_nearly_agree(tmp_path, values, match_case, categories, warning):
    frame = FANS.assign(hall=some(*values, "z"))
    dataset, typing, _ = load_frame(tmp_path, frame, roles={"match_case": match_case})
    assert dataset.schema.columns[3].categories == categories
    assert not np.isnan(dataset.features).any()
    assert [warning in message for message in typing.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (some(1, 2, 5), "classification"),
        (some(*range(26)), "classification"),
        (some("01", "02", *range(10, 60)), "classification"),
        (some(0.5, 1.5), "classification"),
        (some(0.5, 1.5, 2.0), "regression"),
        (FANS.rpm, "regression"),
        (RNG.geometric(0.1, N), "regression"),
    ],
)
def test_the_task_follows_the_target(tmp_path, values, task):
    _, typing, _ = load_frame(tmp_path, FANS.assign(fault=values))
    assert typing.schema.task == task
    assert "'fault'" in typing.task_reason


def test_a_word_in_a_numeric_target_is_an_error_and_not_a_class(tmp_path):
    with pytest.raises(DataError, match="line 9, column 'fault': 'high'"):
        load_frame(tmp_path, FANS.assign(fault=FANS.flow.astype(str).mask(FANS.index == 7, "high")))


def test_rows_with_no_target_are_dropped_and_counted(tmp_path):
    dataset, typing, _ = load_frame(tmp_path, FANS.assign(fault=some(0, 1, "", "?")))
    np.testing.assert_array_equal(dataset.features[:, 0], FANS.heat[FANS.index % 4 < 2])
    assert (dataset.schema.classes, typing.warnings) == ((0, 1), ("Dropped 100 rows with no target.",))


def test_a_misspelt_target_lists_the_nearest_names(tmp_path):
    with pytest.raises(DataError, match=r"no column 'fualt'.*nearest names are 'fault'"):
        load_frame(tmp_path, FANS, target="fualt")


def test_a_column_that_gives_the_target_away_draws_a_warning(tmp_path):
    codes = FANS.fault.factorize()[0]
    frame = FANS.assign(ticket=[f"T{code}{i % 3}" for i, code in enumerate(codes)], cost=codes * 10 + RNG.random(N))
    warnings = load_frame(tmp_path, frame.sort_values("fault"))[1].warnings
    assert [message.split()[0] for message in warnings] == ["'ticket'", "'cost'"]
    warnings = load_frame(tmp_path, FANS.assign(fault=FANS.heat * 1.8 + 32))[1].warnings
    assert [message.split()[0] for message in warnings] == ["'heat'"]


def test_weights_groups_and_times_are_read_and_are_not_features(tmp_path):
    frame = FANS.assign(w=np.arange(N) / 4, at=TIMES)
    dataset, _, _ = load_frame(tmp_path, frame, roles={"weight": "w", "group": "hall", "time": "at"})
    assert dataset.schema.names == ("heat", "flow", "rpm")
    np.testing.assert_array_equal(dataset.weights, frame.w)
    np.testing.assert_array_equal(dataset.groups, frame.hall.factorize(sort=True)[0])
    np.testing.assert_array_equal(np.diff(dataset.times), 7 * 3600)
    with pytest.raises(DataError, match=r"line 2, column 'w': '-1.0' is not a weight"):
        load_frame(tmp_path, frame.assign(w=frame.w - 1), roles={"weight": "w"})
    day_first = load_frame(tmp_path, frame.assign(at=TIMES.strftime("%d/%m/%Y %H:%M")), roles={"time": "at"})[0]
    np.testing.assert_array_equal(day_first.times, dataset.times)
    with pytest.raises(DataError, match="line 2, column 'at': 'Friday' is not a time"):
        load_frame(tmp_path, frame.assign(at=TIMES.day_name()), roles={"time": "at"})


def test_a_frame_is_typed_as_the_runtime_will_read_it(tmp_path):
    frame = FANS.drop(columns="fault").assign(
        gear=pd.Categorical(some(3, 1, None)),
        mixed=some(1, "1.0", "auto", None),
        on=some(True, False, pd.NA),
        count=pd.array(some(1, None, 7), dtype="Int64"),
        spelt=some("1.5", " 2", "n/a", 4.5),
        small=np.float32(FANS.heat),
        wait=pd.to_timedelta(FANS.rpm, "s"),
    )
    with pytest.warns(UserWarning, match="'wait' is left out|50 in 'spelt'"):
        schema = ELMClassifier().fit(frame, FANS.fault).model_.schema
    assert [column.categories for column in schema.columns[4:7]] == [("1", "3"), ("1", "auto"), ("False", "True")]
    features = to_features(schema, frame)[:, 7:]
    assert [(c.low, c.high) for c in schema.columns[7:]] == [(np.nanmin(x), np.nanmax(x)) for x in features.T]


@pytest.mark.parametrize("labels", [(True, False), (0.0, 1.0), (7, -2)])
def test_typed_labels_keep_their_type(tmp_path, labels):
    FANS.assign(fault=list(labels) * (N // 2)).to_parquet(tmp_path / "fans.parquet")
    dataset = load(tmp_path / "fans.parquet")[0]
    assert repr([dataset.schema.classes[code] for code in dataset.targets[:2]]) == repr(list(labels))


def test_a_frame_and_its_file_give_the_same_model_and_warnings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = FANS.assign(code=FANS.fault.str[0], n=range(N))
    frame.loc[3, "hall"], frame.loc[7, "fault"] = frame.hall[3].upper(), frame.fault[7].upper()
    frame.loc[9, "fault"] += " "
    frame.to_csv("t.csv", index=False)
    told = run("train t.csv --target fault --method elm -o file.elm").stderr
    with pytest.warns(UserWarning, match="is read as|gives away|left out") as caught:
        ELMClassifier().fit(frame.drop(columns="fault"), frame.fault).save("frame.elm")
    assert (tmp_path / "frame.elm").read_bytes() == (tmp_path / "file.elm").read_bytes()
    messages = {f"Warning: {warning.message}" for warning in caught if "left out" not in str(warning.message)}
    assert messages == set(told.splitlines())
    assert len(messages) == 3
