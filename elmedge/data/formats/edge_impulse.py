"""Edge Impulse's files: a sample in JSON or CBOR, and an export's list of samples with their labels and parts."""

import gzip
import io
import json
import math
import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cbor2
import numpy as np
import pyarrow as pa
import soundfile

from elmedge.data.formats.block import Block, Origin, require_distinct
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.source import File, Held, LabelSpan, data_files
from elmedge_runtime.arrays import Floats
from elmedge_runtime.errors import DataError

MANIFEST = "info.labels"
PARTS = ("training", "testing")
CBOR_SAMPLE = re.compile(rb"(?s)[\xa1-\xbf].*\x6binterval_ms")
JSON_SAMPLE = re.compile(r'(?s)\s*\{(?!.*\}\s*\n\s*\{).*"payload"\s*:\s*\{.*"(?:interval_ms|sensors|values)"')
_SOUND_SAMPLE = re.compile(rb'(?s)interval_ms.*(?:"units"\s*:\s*"wav"|\x65units\x63wav)')
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, EOFError, cbor2.CBORError)


class Entry(NamedTuple):
    """A sample of an export."""

    path: Path
    part: str
    labels: tuple[LabelSpan, ...] | None
    """None if only the file's name gives its label."""


def as_wav(file: File, scratch: Callable[[], Path]) -> File:
    """A sample of sound in JSON or CBOR as a WAV file. Any other file stays as it is."""
    with open(file.path, "rb") as stream:
        start = stream.read(1_024)
    if not (start.lstrip().startswith(b"{") or CBOR_SAMPLE.match(start)) or not _SOUND_SAMPLE.search(start):
        return file
    _, values, rate = _payload(file)
    soundfile.write(path := scratch() / "sample.wav", values / 32768, max(1, round(rate)), "FLOAT")
    return replace(file, path=path)


def _load_cbor(data: bytes) -> Any:
    """Devices put the samples after the document, and a reference in their place."""
    document = cbor2.load(io.BytesIO(data))
    if (payload := document["payload"])["values"] == ["Ref-BINARY-i16"]:
        samples = re.split(rb"\x9f\x6eRef-BINARY-i16\xff|\x81\x6eRef-BINARY-i16", data, maxsplit=1)[-1]
        payload["values"] = np.frombuffer(samples, "<i2").reshape(-1, len(payload["sensors"]))
    return document


def _payload(file: File) -> tuple[list[str], Floats, float]:
    """The sensors' names, their values [rows, sensors], and the rate."""
    data = file.path.read_bytes()
    try:
        data = gzip.decompress(data) if file.compressed else data
        payload = (_load_cbor if CBOR_SAMPLE.match(data[:4_096]) else json.loads)(data)["payload"]
        names = [str(sensor["name"]).strip() for sensor in payload["sensors"]]
        values = np.array(payload["values"], np.float64).reshape(len(payload["values"]), len(names))
        interval = float(payload["interval_ms"])
    except _MALFORMED as error:
        raise DataError(
            f"{file.name} is a cut-off or damaged Edge Impulse sample ({type(error).__name__}: {error}). Its payload "
            "needs interval_ms, sensors, and values with a number for each sensor. Export it again."
        ) from None
    return names, values, 1000 / interval if 1e-9 < interval < math.inf else 0.0


def open_sample(file: File, options: ReadOptions) -> Held:
    names, values, rate = _payload(file)
    require_distinct(names, file.name)
    origin = Origin(file.name, "sample", position=file.position, skip_bad_rows=options.skip_bad_rows, rate=rate)
    cells = pa.table([pa.array(column, from_pandas=True) for column in values.T], names=names)
    return Held.of(Block(cells, np.arange(len(values)) + 1, origin, size=os.path.getsize(file.path)), options)


def export_root(folder: Any) -> Any:
    """The export's folder, if this Path or zipfile.Path is an export or holds nothing but one. Otherwise None."""
    inside = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    parts = [path for path in inside if path.name in PARTS and path.is_dir()]
    contents = (path.name for part in parts for path in part.iterdir())
    has_samples = len(parts) == len(PARTS) or any(name.endswith((MANIFEST, ".json", ".cbor")) for name in contents)
    if has_samples or (folder / MANIFEST).exists():
        return folder
    return export_root(inside[0]) if len(inside) == 1 and inside[0].is_dir() else None


def is_export(path: str) -> bool:
    """Whether this is an export's folder, its zip or its list of samples."""
    if os.path.isdir(path):
        return export_root(Path(path)) is not None
    if os.path.isfile(path) and zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                return export_root(zipfile.Path(archive)) is not None
        except zipfile.BadZipFile:
            return False
    return os.path.basename(path) == MANIFEST


def list_export(root: Path, name: str) -> list[Entry]:
    """The samples of the export in the folder `root`, which messages call `name`."""
    if (root / MANIFEST).exists():
        return _read_manifest(root, name)
    entries = []
    for part in PARTS:
        if (root / part / MANIFEST).exists():
            entries += _read_manifest(root / part, f"{name}/{part}")
        else:
            entries += [Entry(Path(path), part, None) for path in data_files(root / part)]
    return entries


def _read_manifest(folder: Path, name: str) -> list[Entry]:
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())["files"]
        entries = [Entry(folder / file["path"], file.get("category", ""), _spans(file.get("label"))) for file in listed]
    except _MALFORMED as error:
        raise DataError(
            f"{name}: {MANIFEST} is cut off or damaged ({type(error).__name__}: {error}). It must list files, each "
            "with a path, a category and a label. Export the data again."
        ) from None
    for entry in entries:
        if not Path(os.path.abspath(entry.path)).is_relative_to(os.path.abspath(folder)) or not entry.path.is_file():
            raise DataError(
                f"{name}: {MANIFEST} lists {os.path.relpath(entry.path, folder)}, which is not in the export. Restore "
                "the file, or remove it from the list."
            )
    return sorted(entries, key=lambda entry: entry.path)


def _spans(label: Any) -> tuple[LabelSpan, ...]:
    if not label or label["type"] == "unlabeled":
        return ()
    if label["type"] == "multi-label":
        return tuple(LabelSpan(str(s["label"]), int(s["startIndex"]), int(s["endIndex"]) + 1) for s in label["labels"])
    return (LabelSpan(str(label["label"])),)
