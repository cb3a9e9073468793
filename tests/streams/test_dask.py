"""Passes on a real cluster of worker processes, against one process."""

import socket
import sys
from dataclasses import replace
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest

from elmedge.data.streams.cluster import connect, local_cluster
from elmedge.data.streams.dask_stream import type_dask
from elmedge.recipe import Recipe
from elmedge.training import fit_stream
from elmedge_runtime import DataError, Predictor
from tests.cli.running import run
from tests.data.samples import fans, load_frame
from tests.streams.measures import die_midway, moments, streamed

FANS = fans(2_000).sort_values("fault", ignore_index=True)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def path(tmp_path):
    FANS.to_csv(tmp_path / "fans.csv", index=False)
    return tmp_path / "fans.csv"


def test_workers_give_one_machines_sample_and_always_the_same_sum(client, path):
    shares = []
    with streamed(path, chunk_rows=100) as here, streamed(path, client, chunk_rows=100) as there:
        assert there.sample.schema == here.sample.schema
        np.testing.assert_array_equal(there.sample.features, here.sample.features)
        total = there.showing(lambda label, share: shares.append(share)).total(moments, "test")
        np.testing.assert_allclose(total, here.total(moments, "test"), rtol=1e-12)
        np.testing.assert_array_equal(total, there.total(moments, "test"))
    assert max(shares) > 0


@pytest.mark.parametrize("updatable", [True, False], ids=["ridge", "logistic"])
def test_a_worker_that_dies_midway_changes_nothing(client, path, tmp_path, updatable):
    class Unlucky:
        def __init__(self, stream):
            self.sample, self.n_rows, self._stream = stream.sample, stream.n_rows, stream

        def total(self, measure, label):
            return self._stream.total(partial(die_midway, tmp_path, measure), label)

    client.wait_for_workers(2)
    recipe, before = Recipe(updatable=updatable), set(client.nthreads())
    with streamed(path, chunk_rows=150) as here, streamed(path, client, chunk_rows=150) as there:
        outputs = [fit_stream(rows, recipe)(here.sample.features) for rows in (here, Unlucky(there))]
    assert len(before - set(client.nthreads())) == 1
    np.testing.assert_allclose(*outputs, atol=1e-6)


def test_the_first_bad_cell_is_reported_from_a_worker(client, path):
    FANS.assign(rpm=FANS.rpm.astype(str).mask(FANS.index.isin([900, 1_950]), "fast")).to_csv(path, index=False)
    with pytest.raises(DataError, match="line 902, column 'rpm'"), streamed(path, client, chunk_rows=100):
        pass


def test_a_dask_frame_is_typed_and_summed_as_its_file_is(client, tmp_path):
    frame, held = dd.from_pandas(FANS, npartitions=5), load_frame(tmp_path, FANS)[0]
    for y in (frame.fault, FANS.fault.to_numpy(dtype=str)):
        stream, _ = type_dask(frame.drop(columns="fault"), y, task="classification", seed=0)
        assert replace(stream.sample.schema, targets=("fault",)) == held.schema
        np.testing.assert_allclose(stream.total(moments, "test"), moments(held), rtol=1e-12)


def test_dask_arrays_keep_every_column_and_need_not_be_chunked_alike(client):
    x = np.column_stack([np.arange(500.0), FANS.heat[:500], np.full(500, np.nan)])
    y = np.random.default_rng(0).normal(size=(500, 2))
    stream, _ = type_dask(da.from_array(x, (120, 1)), da.from_array(y, 77), task="regression", seed=0)
    assert (stream.sample.schema.named, stream.sample.schema.names) == (False, ("x0", "x1", "x2"))
    np.testing.assert_array_equal(stream.sample.features, x)
    np.testing.assert_array_equal(stream.sample.targets, y)
    with pytest.raises(DataError, match="500 rows and y has 499"):
        type_dask(da.from_array(x), da.from_array(y[1:]), task="regression", seed=0)


def test_train_takes_a_schedulers_address_or_starts_its_own(client, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    monkeypatch.setattr("dask.system.cpu_count", lambda: 1)
    outputs = []
    for flags in ("", f"--scheduler {client.scheduler.address}", "--scheduler local"):
        run(f"train fans.csv --target fault -o m.elm --method fi-elm --C 100 --chunk-rows 500 {flags}")
        outputs.append(Predictor("m.elm").predict_proba(FANS))
    np.testing.assert_allclose(outputs[1:], [outputs[0]] * 2, atol=1e-9)


def test_an_address_where_nothing_listens_is_an_error(path, monkeypatch):
    monkeypatch.setattr("elmedge.data.streams.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        flags = f"--scheduler tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert "Cannot reach" in run(f"train {path} --target fault -o {path}.elm {flags}", status=1).stderr


def test_a_cluster_with_another_version_is_refused(client, monkeypatch):
    with connect(client.scheduler.address):
        pass
    monkeypatch.setattr("elmedge.data.streams.cluster.__version__", "9.9.9")
    with pytest.raises(DataError, match=r"Install elmedge 9\.9\.9"), connect(client.scheduler.address):
        pass


def test_without_dask_the_error_names_the_extra(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "extra `dask`" in run(f"train {path} --target fault -o {path}.elm --scheduler local", status=1).stderr
