"""The .elm file: an .npz archive of float64 arrays and one JSON document. Nothing in it is executed."""

from __future__ import annotations

import math
import os
import struct
import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np

from elmedge_runtime.arrays import Array
from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files import document as doc
from elmedge_runtime.files.atomic import atomic_write
from elmedge_runtime.files.limits import MAX_MODEL_BYTES
from elmedge_runtime.files.probes import make_probes
from elmedge_runtime.model.model import Member, Model, count_inputs

_MAX_DOCUMENT_BYTES = 32 << 20
_PARTS = ("weights", "bias", "beta", "intercept")
_STATE = "state."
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
    document = {**doc.describe(model), "transforms": doc.describe_transforms(model), "probes": make_probes(model)}
    arrays: dict[str, Array] = {"document": np.frombuffer(doc.to_json(document).encode(), dtype=np.uint8)}
    for i, member in enumerate(model.members):
        arrays.update({f"member{i}.{part}": np.asarray(getattr(member, part), "<f8") for part in _PARTS})
    arrays.update({_STATE + name: np.asarray(array, "<f8") for name, array in model.state.items()})
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # A ZipInfo of our own carries no clock time.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                np.lib.format.write_array(entry, np.ascontiguousarray(array), allow_pickle=False)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a .elm file, checking every size before it is allocated and every value before it is used."""
    return load_with_document(path)[0]


def load_with_document(path: str | os.PathLike[str]) -> tuple[Model, doc.Document]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_model(archive)
        except ModelFileError as error:
            raise ModelFileError(f"Cannot use {os.fspath(path)}: {error}.") from None
        except _DAMAGE as error:
            raise ModelFileError(
                f"Cannot use {os.fspath(path)}: it is cut off, damaged, or not a .elm file ({error}). "
                "Copy it again from where it was trained."
            ) from None


def _read_model(archive: zipfile.ZipFile) -> tuple[Model, doc.Document]:
    unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > MAX_MODEL_BYTES + _MAX_DOCUMENT_BYTES:
        raise ModelFileError(f"it unpacks to {unpacked / 2**30:.1f} GiB, and the limit for a model is 1 GiB")
    document = doc.from_json(_read_array(archive, "document", "|u1", most=_MAX_DOCUMENT_BYTES).tobytes())
    schema = doc.read_schema(document)
    transforms = doc.read_transforms(document, schema)
    d, k = count_inputs(schema, transforms), schema.n_outputs
    members = []
    for i, (activation, m) in enumerate(doc.read_members(document, schema, transforms)):
        shapes = zip(_PARTS, ((d, m), (m,), (m, k), (k,)))
        parts = [_read_array(archive, f"member{i}.{part}", "<f8", shape) for part, shape in shapes]
        members.append(Member(activation, *parts))
    center, scale = doc.read_target_scaling(document, schema)
    state_names = [name[: -len(".npy")] for name in archive.namelist() if name.startswith(_STATE)]
    largest_sum = (max(member.n_nodes for member in members) + 1 + k) ** 2
    model = Model(
        schema=schema,
        transforms=transforms,
        members=tuple(members),
        fusion=doc.read_fusion(document, schema, len(members)),
        temperatures=doc.read_temperatures(document, len(members)),
        target_center=center,
        target_scale=scale,
        precision=doc.read_precision(document),
        training=doc.read_training(document),
        state={
            name[len(_STATE) :]: _read_array(archive, name, "<f8", most=max(largest_sum, 1 << 20))
            for name in state_names
        },
    )
    return model, document


def _read_array(
    archive: zipfile.ZipFile, name: str, dtype: str, shape: tuple[int, ...] | None = None, most: int = 0
) -> Array:
    """An entry of exactly `shape`, or else of at most `most` elements."""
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
