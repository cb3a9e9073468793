"""Streams over files, against the same rows held in memory."""

import json
import tracemalloc

import numpy as np
import pytest

from elmedge.data import loading
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.streams import stream
from elmedge.dataset import Dataset
from elmedge_runtime import DataError, Predictor
from tests.cli.running import run
from tests.data.samples import fans, load
from tests.data.test_formats import WRITERS
from tests.streams.measures import moments, streamed

WRITERS = {"csv": lambda frame, path: frame.to_csv(path, index=False)} | WRITERS


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(stream, "SAMPLE_ROWS", 1_000)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_pass_sums_every_row_once_and_so_do_a_files_parts(tmp_path, suffix):
    frame, path = fans(400), tmp_path / f"fans.{suffix}"
    frame.loc[:60, "fault"], frame.loc[90:170, "heat"] = None, np.nan
    WRITERS[suffix](frame, path)
    held = load(path)[0]
    with streamed(path, chunk_rows=30) as rows:
        assert (rows.n_rows, rows.sample.schema) == (339, held.schema)
        np.testing.assert_allclose(rows.total(moments, "test"), moments(held), rtol=1e-12)
    with open_table([str(path)], ReadOptions(chunk_rows=30)) as table:
        parts = table.sources[0].split()
        lines = [line for part in parts for block in part.blocks() for line in block.lines]
        assert lines == list(range(lines[0], lines[0] + 400))
        assert len(parts) > 1 or suffix.endswith(".gz")


def test_one_large_row_group_is_split_too(tmp_path):
    fans(1_000).to_parquet(tmp_path / "fans.parquet")
    with open_table([str(tmp_path / "fans.parquet")], ReadOptions(chunk_rows=60)) as table:
        parts = [np.concatenate([b.cells["rpm"] for b in part.blocks()]) for part in table.sources[0].split()]
    assert len(parts) > 4
    np.testing.assert_array_equal(np.concatenate(parts), fans(1_000).rpm)


def test_the_sample_is_spread_keeps_rare_classes_and_describes_all_rows(tmp_path, small_sample):
    frame = fans(30_000).assign(place=np.linspace(0, 1, 30_000)).sort_values("fault", kind="stable")
    frame.iloc[-3:, 4], frame.iloc[17_001, 3], frame.iloc[23_456, 0] = "rare", "roof", 999.0
    frame.to_csv(tmp_path / "fans.csv", index=False)
    with streamed(tmp_path / "fans.csv", chunk_rows=2_000) as rows:
        sample, schema = rows.sample, rows.sample.schema
    assert 1_000 <= len(sample) < 1_100
    assert (schema.columns[0].high, "roof" in schema.columns[3].categories) == (999, True)
    assert np.count_nonzero(sample.targets == schema.classes.index("rare")) == 3
    np.testing.assert_allclose(np.bincount(sample.targets, sample.weights), frame.fault.value_counts().sort_index())
    assert np.histogram(sample.features[:, 4], bins=5)[0].min() > 150


def test_the_sample_depends_on_the_seed_and_not_on_the_chunks(tmp_path, small_sample):
    fans(6_000).to_parquet(tmp_path / "fans.parquet")
    samples = []
    for chunk_rows, seed in ((500, 0), (4_321, 0), (500, 1)):
        with streamed(tmp_path / "fans.parquet", chunk_rows=chunk_rows, seed=seed) as rows:
            samples.append(rows.sample.features)
    np.testing.assert_array_equal(samples[0], samples[1])
    assert len(np.intersect1d(samples[0][:, 1], samples[2][:, 1])) < 600


def test_sampled_weights_stand_for_the_weights_of_all_rows(tmp_path, small_sample):
    frame = fans(8_000).assign(w=np.linspace(0, 4, 8_000))
    frame.to_csv(tmp_path / "fans.csv", index=False)
    with streamed(tmp_path / "fans.csv", target="heat", roles={"weight": "w"}, chunk_rows=900) as rows:
        assert rows.total(lambda block: block.weights.sum(), "test") == pytest.approx(16_000)
        assert rows.sample.weights.sum() == pytest.approx(16_000, rel=0.06)


def test_a_large_table_streams_unasked_and_in_bounded_memory(tmp_path, monkeypatch, small_sample):
    fans(600_000).to_parquet(tmp_path / "large.parquet")
    fans(1_000).to_parquet(tmp_path / "small.parquet")
    monkeypatch.setattr(loading, "MOST_CELLS_IN_MEMORY", 100_000)
    with streamed(tmp_path / "small.parquet") as rows:
        assert isinstance(rows, Dataset)
    tracemalloc.start()
    try:
        with streamed(tmp_path / "large.parquet") as rows:
            assert rows.total(len, "test") == 600_000
        assert tracemalloc.get_traced_memory()[1] < 600_000 * 4 * 8 / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("label", "message"), [("blocked", "now has 61"), ("new", "the class 'new'")])
def test_a_file_that_grows_during_training_is_an_error(tmp_path, label, message):
    path = tmp_path / "fans.csv"
    fans().to_csv(path, index=False)
    with streamed(path, chunk_rows=10) as rows:
        path.write_text(path.read_text() + f"1,2,3,yard,{label}\n")
        with pytest.raises(DataError, match=f"changed while training.*{message}"):
            rows.total(moments, "test")


@pytest.mark.parametrize("flags", ["", "--updatable", "--method fi-elm --C loo"])
def test_training_on_sorted_files_in_chunks_is_as_good_as_in_memory(tmp_path, monkeypatch, small_sample, flags):
    monkeypatch.chdir(tmp_path)
    frame, new, scores = fans(3_000).sort_values("fault"), fans(1_000, seed=1), []
    for i in range(3):
        frame[1_000 * i : 1_000 * (i + 1)].to_csv(f"log{i}.csv", index=False)
    for chunks in ("", "--chunk-rows 250"):
        report = json.loads(run(f"train log*.csv --target fault -o m.elm --json {flags} {chunks}").stdout)
        assert (report["streamed"], report["training"]["rows"]) == (bool(chunks), 3_000)
        scores.append(np.mean(Predictor("m.elm").run(new).labels == new.fault))
    assert scores[1] > max(0.9, scores[0] - 0.01)
