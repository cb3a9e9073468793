"""The .elm file: an .npz archive of float64 arrays and one JSON document. Nothing in it is executed."""

from __future__ import annotations

import math
import os
import struct
import tokenize
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from typing import IO

import numpy as np

from elmedge_runtime.arrays import Array
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.document import (
    Description,
    describe,
    read_description,
    read_front,
    require_within_limits,
    to_json,
)
from elmedge_runtime.files.limits import MAX_MODEL_BYTES
from elmedge_runtime.files.probes import make_probes
from elmedge_runtime.model import fields
from elmedge_runtime.model.embedding import Novelty
from elmedge_runtime.model.kinds import READOUTS, UNSTATED
from elmedge_runtime.model.model import Member, Model

_MAX_DOCUMENT_BYTES = 32 << 20
_STATE, _NOVELTY = "state.", "novelty."
# What zipfile and NumPy's header parser raise on bytes that are not what they claim to be.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model whole or not at all. The same model gives the same bytes."""
    # Only this file describes the front. An ONNX file has it in its graph.
    document = {**describe(model), **model.front.describe(), "probes": make_probes(model)}
    arrays: dict[str, Array] = {"document": np.frombuffer(to_json(document).encode(), dtype=np.uint8)}
    for i, member in enumerate(model.members):
        arrays.update({f"member{i}.{name}": np.asarray(array, "<f8") for name, array in member.arrays().items()})
    if model.novelty:
        arrays.update({_NOVELTY + name: np.asarray(array, "<f8") for name, array in model.novelty.arrays().items()})
    arrays.update({_STATE + name: np.asarray(array, "<f8") for name, array in model.state.items()})
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # A ZipInfo of our own carries no clock time, and says Unix on every platform.
            info = zipfile.ZipInfo(f"{name}.npy")
            info.create_system = 3
            with archive.open(info, "w") as entry:
                np.lib.format.write_array(entry, np.ascontiguousarray(array), allow_pickle=False)


def read_elm(file: IO[bytes]) -> tuple[Description, Model]:
    """Checks every size before it is allocated, and every value before it is used."""
    try:
        with zipfile.ZipFile(file) as archive:
            return _read_model(archive)
    except ModelFileError:
        raise
    except _DAMAGE as error:
        raise ModelFileError(
            f"it is cut off, damaged, or not a .elm file ({error}). Copy it again from where it was trained"
        ) from None


def _read_model(archive: zipfile.ZipFile) -> tuple[Description, Model]:
    unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > MAX_MODEL_BYTES + _MAX_DOCUMENT_BYTES:
        raise ModelFileError(f"it unpacks to {unpacked / 2**30:.1f} GiB, and the limit for a model is 1 GiB")
    about = read_description(_read_array(archive, "", "document", dtype="|u1", most=_MAX_DOCUMENT_BYTES).tobytes())
    document, schema = about.document, about.schema
    front, layers = read_front(about)
    require_within_limits(front.width, schema, about.nodes)
    members = []
    for i, (entry, nodes) in enumerate(zip(document["members"], about.nodes)):
        load = partial(_read_array, archive, f"member{i}.")
        layer = layers[fields.choice(entry, "layer", layers, UNSTATED["layer"])].read(entry, load, front, nodes)
        readout = READOUTS[fields.choice(entry, "readout", READOUTS, UNSTATED["readout"])]
        members.append(Member(layer, readout.read(entry, load, layer, schema.n_outputs + about.embedding_size)))
    names = [name[len(_STATE) : -len(".npy")] for name in archive.namelist() if name.startswith(_STATE)]
    largest_sum = max((max(about.nodes) + 1 + schema.n_outputs) ** 2, 1 << 20)
    state = {name: _read_array(archive, _STATE, name, most=largest_sum) for name in names}
    model = Model(schema, front, tuple(members), about.fusion, about.head, about.precision, about.training, state)
    load = partial(_read_array, archive, _NOVELTY)
    axes = about.novelty_axes
    novelty = Novelty.read(load, schema.n_outputs, axes, about.novelty_scored) if axes else None
    return about, replace(model, novelty=novelty, teaching=about.teaching, device=about.device)


def _read_array(
    archive: zipfile.ZipFile,
    prefix: str,
    name: str,
    shape: tuple[int, ...] | None = None,
    dtype: str = "<f8",
    most: int = 0,
) -> Array:
    """An entry of exactly `shape`, or else of at most `most` elements."""
    name = prefix + name
    try:
        info = archive.getinfo(f"{name}.npy")
    except KeyError:
        raise ModelFileError(f"it has no {name!r} entry, so it is damaged or not a .elm file") from None
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ModelFileError(f"its {name!r} is compressed in a way that .npz files are not")
    with archive.open(info) as entry:
        found, fortran, found_dtype = _read_header(entry)
        if found_dtype != np.dtype(dtype):
            raise ModelFileError(f"its {name!r} holds {found_dtype}, not {np.dtype(dtype)}")
        if shape is not None and found != shape:
            raise ModelFileError(f"its {name!r} has shape {found}, and its description needs {shape}")
        size = math.prod(found) * found_dtype.itemsize
        if (shape is None and not 0 <= math.prod(found) <= most) or info.file_size != entry.tell() + size:
            raise ModelFileError(f"its {name!r} unpacks to {info.file_size:,} bytes, which is the wrong size")
        array = np.frombuffer(entry.read(size), found_dtype).reshape(found, order="F" if fortran else "C")
    if not np.isfinite(array).all():
        raise ModelFileError(f"its {name!r} holds NaN or infinity")
    return array


def _read_header(entry: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    if np.lib.format.read_magic(entry) != (1, 0):
        raise ModelFileError("it holds an array in a form that elmedge does not write")
    return np.lib.format.read_array_header_1_0(entry)
