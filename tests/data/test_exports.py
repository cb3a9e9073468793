"""Edge Impulse exports and zips, and the labels and groups that files' names give."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import cbor2
import numpy as np
import pytest

from elmedge_runtime.errors import DataError
from tests.cli.running import QUICK, predictions, run
from tests.cli.test_commands import report
from tests.data.recordings import assert_reads, read, sample, save, save_export, signal
from tests.data.samples import fans

pytestmark = pytest.mark.usefixtures("in_folder")
LOG = signal(64)


@pytest.mark.parametrize(
    "encode", [lambda d: json.dumps(d).encode(), lambda d: json.dumps(d, indent=2).encode(), cbor2.dumps]
)
def test_a_sample_gives_its_values_and_its_rate(encode):
    Path("idle.1").write_bytes(encode(sample(LOG, interval=16)))
    window = assert_reads("idle.1", LOG, names="xyz").schema.window
    assert (window.rate, window.period) == (62.5, 0.016)
    Path("cut").write_bytes(Path("idle.1").read_bytes()[:-200])
    with pytest.raises(DataError, match="cut-off or damaged Edge Impulse sample"):
        read("cut")


@pytest.mark.parametrize("path", ["export", "export/info.labels", "flat.zip", "nested.zip"])
def test_training_and_testing_parts_stay_apart(path):
    save_export()
    shutil.make_archive("flat", "zip", "export")
    shutil.make_archive("nested", "zip", ".", "export")
    result = run(f"train {path} --window 16 --updatable -o m.elm --json")
    trained = json.loads(result.stdout)
    assert (trained["classes"], trained["windows"]["recordings"]) == (["fast", "slow"], 6)
    assert "training part, of 6 samples" in result.stderr
    result = run(f"evaluate m.elm {path} --json")
    assert (json.loads(result.stdout)["rows"], json.loads(result.stdout)["accuracy"]) == (2 * 13, 1)
    assert "testing part, of 2 samples" in result.stderr
    assert predictions(f"m.elm {path}").prediction.tolist() == ["slow"] * 13 + ["fast"] * 13
    assert report(f"update m.elm {path} -o m.elm")["new_rows"] == 6 * 13


def test_a_sample_at_another_rate_draws_a_warning():
    save_export()
    run("train export --window 16 -o m.elm")
    save([json.dumps(sample(LOG, interval=20))], "new.json")
    assert "it is 50 Hz in 'new.json', and the model's is 100 Hz" in run("predict m.elm new.json").stderr


def test_a_sample_may_have_several_labels_or_none():
    files = save_export()
    spans = [{"label": "a", "startIndex": 0, "endIndex": 31}, {"label": "b", "startIndex": 32, "endIndex": 63}]
    files[0]["label"], files[1]["label"] = {"type": "multi-label", "labels": spans}, {"type": "unlabeled"}
    save([json.dumps({"files": files[:2]})], "export/info.labels")
    dataset, typing = read("export", targets=("label",), reading={"chunk_rows": 10})
    assert (dataset.targets.tolist(), typing.windows["unlabelled"]) == ([0] * 5 + [1] * 5, 13)


@pytest.mark.parametrize("listed", ["training/gone.json", "../outside.json"])
def test_a_list_may_name_only_the_exports_files(listed):
    files = save_export()
    save([json.dumps(sample(LOG))], "outside.json")
    save([json.dumps({"files": [{**files[0], "path": listed}]})], "export/info.labels")
    with pytest.raises(DataError, match="which is not in the export"):
        read("export")


def test_any_zip_is_a_folder_within_a_limit(monkeypatch):
    with zipfile.ZipFile("logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("up/1.csv", "down/1.csv"):
            archive.writestr(name, LOG.to_csv(index=False))
    assert read("logs.zip", targets=("label",), reading={"label_from": "folder"})[1].schema.classes == ("down", "up")
    monkeypatch.setattr("elmedge.data.formats.finding.MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(DataError, match="the limits are 1,000 bytes"):
        read("logs.zip")


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("1.0hp.csv 1.5hp.csv 1.5hp.2.csv", ("1.0hp", "1.5hp")),
        ("circle.1.csv circle.2.csv wave2.1.csv wave2.65vq2v.csv", ("circle", "wave2")),
        ("gap_0.007_in.csv gap_0.014_in.csv", ("gap_0.007_in", "gap_0.014_in")),
        ("3.1.csv 3.2.csv 4.1.csv", (3, 4)),
    ],
)
def test_a_label_from_a_name_keeps_its_decimals(names, classes):
    paths = [save(LOG, name) for name in names.split()]
    assert read(*paths, targets=("label",), reading={"label_from": "file"})[1].schema.classes == classes


def test_names_that_may_be_decimals_or_takes_are_refused():
    with pytest.raises(DataError, match="may be takes of the class 'load_1'"):
        read(save(LOG, "load_1.0.csv"), save(LOG, "load_1.5.csv"), targets=("label",), reading={"label_from": "file"})


def test_groups_come_from_the_files_names():
    people = ["ann", "bo", "cy"]
    for i, name in enumerate(f"{label}.{person}_{take}" for label in "ab" for person in people for take in (1, 2)):
        save(signal(32, 0.3 + i // 6, i), f"logs/{name}.csv")
        save(fans(20, i), f"tables/{name}.csv")
    flags = r"--group-from '\.([a-z]+)_'"
    trained = report(f"train logs --label-from file --window 16 {flags} -o m.elm")
    assert trained["training"]["validation"]["how"].startswith("3-fold")
    assert run("predict m.elm logs/a.bo_1.csv").stderr == ""
    trained = report(f"train 'tables/*' --target fault {flags} {QUICK} -o m.elm")
    assert [column["name"] for column in trained["columns"]] == ["heat", "flow", "rpm", "hall"]
    assert "groups" in report(f"compare 'tables/*' --target fault {flags} --splits 2 --method fi-elm")["splits"]
    assert "finds no group" in run("train 'tables/*' --target fault --group-from zz -o m.elm", status=1).stderr
    assert "not a regular expression" in run("train 'tables/*' --target fault --group-from '(' -o m", status=2).stderr

    groups = read(*sorted(map(str, Path("logs").iterdir())), group_from=re.compile("ann|bo|cy"))[0].groups
    np.testing.assert_array_equal(groups, np.tile(np.repeat([0, 1, 2], 2 * 5), 2))
