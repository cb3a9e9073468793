"""Labels from label files, tables, prefixes and exports of sound."""

import json
from pathlib import Path

import cbor2
import numpy as np
import pandas as pd
import pytest

from elmedge.cli.reading import open_data
from elmedge.data.formats.options import ReadOptions
from elmedge.data.infer.roles import Roles
from elmedge.data.loading import load_rows
from elmedge_runtime import DataError
from tests.data.recordings import save, signal
from tests.sound.sounds import RATE, room, write

pytestmark = pytest.mark.usefixtures("in_folder")
COUNTS = np.random.default_rng(0).integers(-900, 900, 2_400, np.int16)


def learned(*paths, label_from=None, target="label", part="training", **roles):
    roles = Roles((target,), **roles)
    with open_data(paths, ReadOptions(label_from=label_from, part=part), roles) as table:
        return load_rows(table, roles, 0)


def spans(rows):
    runs = rows.recordings.runs
    real = runs.starts < rows.recordings.stops[len(rows.recordings.names) - 1]
    labels = [rows.schema.classes[code] if code >= 0 else None for code in runs.codes]
    return list(zip(runs.starts[real].tolist(), runs.stops[real].tolist(), labels, strict=False))


def labels_by_file(rows):
    return {Path(name).name: label for name, (*_, label) in zip(rows.recordings.names, spans(rows), strict=True)}


@pytest.mark.parametrize(("background", "rest"), [((), "background"), (("quiet",), "quiet")])
def test_audacity_labels_its_spans_and_the_rest_is_background(background, rest):
    write("takes/a.wav", room(4 * RATE, np.random.default_rng(0)))
    Path("takes/a.txt").write_text("1.0\t1.5\tup\r\n\\\t100.0\t900.0\r\n2,5\t3,0\tdown low\r\n")
    rows, _ = learned("takes", background=background)
    edges = [0, 8_000, 12_000, 20_000, 24_000, 32_000]
    assert spans(rows) == list(zip(edges, edges[1:], [rest, "up", rest, "down low", rest], strict=False))
    assert (rows.schema.events.background, rows.schema.window.length) == ((rest,), 4_000)


@pytest.mark.parametrize("has_clock", [True, False])
def test_a_label_file_serves_a_log(has_clock):
    save(signal(400).assign(time_ms=20 * np.arange(400)) if has_clock else signal(400))
    save(["1\t1.4\tflick", "4\t4.4\tflick"], "log.txt")
    rows, _ = learned("log.csv", window=24, rate=None if has_clock else 50)
    assert [span[:2] for span in spans(rows) if span[2] == "flick"] == [(50, 70), (200, 220)]
    assert rows.schema.window.rate == 50
    if not has_clock:
        with pytest.raises(DataError, match="--rate"):
            learned("log.csv", window=24)


def test_a_point_label_is_refused_by_its_line():
    write("a.wav", COUNTS)
    save(["0.1\t0.2\tup", "0.25\t0.25\tup"], "a.txt")
    with pytest.raises(DataError, match=r"a\.txt, line 2"):
        learned("a.wav")


@pytest.mark.parametrize("spelling", ["{}.wav", "{}", "fold\\{}.wav"])
def test_a_table_gives_each_file_its_label(spelling):
    for name in "abcd":
        write(f"audio/fold/{name}.wav", COUNTS)
    table = pd.DataFrame({"fold": 1, "name": [*map(spelling.format, "cbaz")], "kind": ["dog", "cat", "dog", "owl"]})
    rows, typing = learned("audio", label_from=save(table, "audio/meta.csv"), target="kind")
    assert labels_by_file(rows) == {"a.wav": "dog", "b.wav": "cat", "c.wav": "dog", "d.wav": None}
    assert "1 sound with no label: 'audio/fold/d.wav'" in typing.notes[0]


@pytest.mark.parametrize(
    ("names", "label_from", "advice"),
    [
        (["up_1", "up-2", "down_1", "down_2"], "file", "--label-from prefix would give 'down', 'up'"),
        (["fold1/a", "fold2/b"], "folder", "look like folds"),
        (["speaker1_up", "speaker2_up"], "prefix", "--group-from"),
        (["flick", "idle", "walk_fast", "walk_slow"], "file", ""),
    ],
)
def test_labels_that_are_no_classes_name_the_option(names, label_from, advice, capsys):
    for name in names:
        write(f"clips/{name}.wav", COUNTS)
    learned("clips", label_from=label_from)
    told = capsys.readouterr().err
    assert advice in told
    assert bool(told) == bool(advice)


def test_files_beside_each_clip_are_passed_over():
    for name in ("up_1", "up-2", "down.3"):
        write(f"clips/{name}.wav", COUNTS)
        save(["what was said"], f"clips/{name}.txt")
        save(["[ZoneTransfer]"], f"clips/{name}.wav:Zone.Identifier")
    rows, _ = learned("clips", label_from="prefix")
    assert labels_by_file(rows) == {"down.3.wav": "down", "up-2.wav": "up", "up_1.wav": "up"}


@pytest.mark.parametrize("form", ["wav", "json", "cbor", "binary.cbor"])
def test_an_export_of_sound_keeps_its_testing_part_apart(form):
    payload = {"interval_ms": 1000 / RATE, "sensors": [{"name": "audio", "units": "wav"}], "values": COUNTS.tolist()}
    contents = {
        "json": json.dumps({"payload": payload}).encode(),
        "cbor": cbor2.dumps({"payload": payload}),
        "binary.cbor": cbor2.dumps({"payload": payload | {"values": ["Ref-BINARY-i16"]}}) + COUNTS.tobytes(),
    }
    for name in ("training/up.1", "training/down.1", "testing/up.2"):
        write(path := Path(f"export/{name}.{form}"), COUNTS, format="WAV")
        path.write_bytes(contents.get(form) or path.read_bytes())
    rows, _ = learned("export")
    assert labels_by_file(rows) == {f"down.1.{form}": "down", f"up.1.{form}": "up"}
    assert rows.schema.window.rate == RATE
    np.testing.assert_array_equal(rows.features[:, 0], [COUNTS / 32768] * 2)


def test_each_span_of_an_exported_sound_has_its_label():
    labels = [{"startIndex": 2_400 * i, "endIndex": 2_400 * i + 2_399, "label": name} for i, name in enumerate("abc")]
    files = [
        {"path": "a.wav", "category": "training", "label": {"type": "multi-label", "labels": labels}},
        {"path": "b.wav", "category": "training"},
        {"path": "c.wav", "category": "post-processing", "label": {"type": "label", "label": "a"}},
    ]
    for file in files:
        write(f"export/{file['path']}", np.tile(COUNTS, 3))
    save([json.dumps({"files": files})], "export/info.labels")
    rows, _ = learned("export")
    assert spans(rows) == [(0, 2_400, "a"), (2_400, 4_800, "b"), (4_800, 7_200, "c"), (7_200, 14_400, None)]
    assert set(rows.targets) == {0, 1, 2}
