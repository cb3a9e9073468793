"""A .elm file opens whole, or is refused with a ModelFileError. Nothing else may happen."""

import io
import json
import os
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elmedge_runtime import ModelFileError, Predictor
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.files.opening import load_model
from tests.builders import random_model

MODEL = random_model(mixed=True, calibrated=True, nodes=(4, 3))
ROWS = MODEL.synthetic(8)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "model.elm"


@pytest.fixture(scope="module")
def whole(path):
    save_model(MODEL, path)
    return path.read_bytes()


def rewrite(path, whole, change_document=lambda document: None, **arrays):
    entries = dict(np.load(io.BytesIO(whole)))
    document = json.loads(entries["document"].tobytes())
    change_document(document)
    entries["document"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    entries.update({name.replace("_", "."): array for name, array in arrays.items()})
    with path.open("wb") as file:
        np.savez_compressed(file, **{name: array for name, array in entries.items() if array is not None})
    return path


@given(
    task=st.sampled_from(["classification", "regression"]),
    nodes=st.lists(st.integers(1, 5), min_size=1, max_size=4),
    fusion=st.sampled_from(["choquet", "mean"]),
    seed=st.integers(0, 1000),
)
def test_a_saved_model_loads_unchanged(path, task, nodes, fusion, seed):
    model = random_model(task=task, nodes=nodes, fusion=fusion, mixed=True, seed=seed)
    save_model(model, path)
    loaded = load_model(path)
    assert (loaded.schema, loaded.front.transforms, loaded.fusion) == (
        model.schema,
        model.front.transforms,
        model.fusion,
    )
    np.testing.assert_array_equal(loaded(ROWS), model(ROWS))


@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_off_file_is_refused(path, whole, share):
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ModelFileError, match=r"model\.elm"):
        load_model(path)


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(path, whole, where, flip):
    damaged = bytearray(whole)
    damaged[where * 7919 % len(whole)] ^= flip
    path.write_bytes(damaged)
    try:
        loaded = load_model(path)
    except ModelFileError:
        return
    np.testing.assert_array_equal(loaded(ROWS), MODEL(ROWS))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from([None, True, -1, 0, 10**400, 2.5, float("nan"), "", "new", [], [[]], {}]))
def test_any_value_anywhere_in_the_document_is_refused_or_runs(path, whole, where, value):
    def change(document):
        spots = list(places(document))
        holder, key = spots[where % len(spots)]
        holder[key] = value

    try:
        loaded = load_model(rewrite(path, whole, change))
    except ModelFileError:
        return
    np.testing.assert_allclose(loaded(ROWS).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"member0_beta": np.zeros((3, 4))}, r"shape \(3, 4\).*needs \(4, 3\)"),
        ({"member1_bias": np.array([0, np.nan, 0])}, "NaN"),
        ({"member0_bias": np.zeros(4, dtype=np.int64)}, "holds int64"),
        ({"member1_weights": None}, "no 'member1.weights'"),
        ({"state_gram0": np.zeros(2_000_000)}, "unpacks to 16,000,128 bytes"),
    ],
)
def test_bad_arrays_are_named(path, whole, arrays, message):
    with pytest.raises(ModelFileError, match=message):
        Predictor(rewrite(path, whole, **arrays))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format_version=99), "format version 99.*upgrade"),
        (lambda d: d["fusion"].update(kind="sugeno"), "'sugeno'.*upgrade"),
        (lambda d: d["members"][0].update(nodes=20_001), "limit is 20,000"),
        (lambda d: d.update(members=d["members"] * 65), "130 members, and the limit is 128"),
        (lambda d: d.update(classes=[str(i) for i in range(1001)]), "limit is 1,000"),
    ],
)
def test_what_this_release_cannot_run_is_named(path, whole, change, message):
    with pytest.raises(ModelFileError, match=message):
        load_model(rewrite(path, whole, change))


def test_unknown_optional_keys_are_ignored(path, whole):
    assert load_model(rewrite(path, whole, lambda d: d.update(remark="later"))).schema == MODEL.schema


def test_an_archive_that_claims_a_huge_size_is_refused_unread(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("document.npy", b"")
        archive.filelist[0].file_size = 3 << 30
    with pytest.raises(ModelFileError, match=r"unpacks to 3\.0 GiB"):
        load_model(path)


def test_a_pickle_is_never_loaded(path, whole, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ModelFileError, match="holds object"):
        load_model(rewrite(path, whole, member0_bias=np.array([MakesAFolder()] * 4)))
    assert not (tmp_path / "ran").exists()


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "m.elm").write_bytes(b"old")

    def interrupted():
        with atomic_write(tmp_path / "m.elm") as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"m.elm": b"old"}
