"""The JSON document that .elm and .onnx files share: writing it, and checking it before use."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.checksum import Checksum
from elmedge_runtime.files.limits import MAX_WINDOW, exceeded_limit, exceeded_window_limit
from elmedge_runtime.model import fields
from elmedge_runtime.model.device import Device
from elmedge_runtime.model.embedding import MOST_AXES, Teaching
from elmedge_runtime.model.fields import Document
from elmedge_runtime.model.fusion import Fusion
from elmedge_runtime.model.kinds import FRONTS, HEADS, LAYERS, SOUND_LAYERS, UNSTATED
from elmedge_runtime.model.mel import Mel
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.parts import Front, Head, Layer, Precision
from elmedge_runtime.model.schema import Column, Events, Label, Schema, Windowing
from elmedge_runtime.model.sound import Sound

FORMAT_VERSION = 4
"""The version that this release writes. It reads every earlier one too."""
_CLASS_TYPES: dict[str, type] = {"text": str, "integer": int, "real": float, "boolean": bool}


@dataclass(frozen=True, eq=False)
class Description:
    """What both kinds of file say of a model: all but its front and its members' arrays."""

    document: Document
    schema: Schema
    nodes: tuple[int, ...]
    """Of each member."""
    fusion: Fusion
    head: Head
    precision: Precision
    training: Mapping[str, Any]
    device: Device | None
    embedding_size: int = 0
    novelty_axes: int = 0
    """0 if the model has no unknown guard."""
    novelty_scored: bool = False
    teaching: Teaching | None = None
    checksum: Checksum = "matches"
    """A .elm file is a zip archive, and does not open unless its entries' own checksums match."""

    @property
    def widths(self) -> list[int]:
        """Of each member's layer. It is stated only where it is not the number of nodes."""
        return [fields.get(entry, "width", int, entry["nodes"]) for entry in self.document["members"]]


def describe(model: Model) -> Document:
    schema = model.schema
    document: Document = {
        "format_version": FORMAT_VERSION,
        "task": schema.task,
        "targets": list(schema.targets),
        "columns": [_describe_column(column) for column in schema.columns],
        "front": model.front.kind,
        "members": [describe_member(member) for member in model.members],
        **model.fusion.describe(),
        "precision": model.precision,
        "training": dict(model.training),
    }
    if schema.classes:
        document["classes"] = list(schema.classes)
        document["class_type"] = next(n for n, t in _CLASS_TYPES.items() if type(schema.classes[0]) is t)
    document.update(model.head.describe())
    if model.embedding_size:
        document["embedding"] = {
            "size": model.embedding_size,
            "novelty_axes": model.novelty.axes if model.novelty else 0,
            "novelty_scored": bool(model.novelty and model.novelty.scored),
        }
    if model.teaching:
        document["teaching"] = model.teaching.describe()
    if any(column.longest_run for column in schema.columns):
        document["longest_runs"] = [column.longest_run for column in schema.columns]
    if model.device:
        document["device"] = model.device.describe()
    if schema.missing_markers:
        document["missing_markers"] = list(schema.missing_markers)
    if not schema.named:
        document["named"] = False
    if schema.events != Events():
        document["events"] = _describe_events(schema)
    if schema.window:
        document["window"] = {k: v for k, v in asdict(schema.window).items() if v not in (None, 0, math.inf)}
        document.update(model.front.describe())  # Guards and probes need it, so an ONNX file has it too.
    return document


def describe_member(member: Member) -> Document:
    kinds = {"layer": member.layer.kind, "readout": member.readout.kind}
    return {**kinds, **member.layer.describe(), **member.readout.describe(), "nodes": len(member.layer)}


def _describe_events(schema: Schema) -> Document:
    rule = schema.events
    classes = {key: schema.marked(getattr(rule, key)).nonzero()[0].tolist() for key in ("background", "short")}
    return {key: value for key, value in (asdict(rule) | classes).items() if value}


def _describe_column(column: Column) -> Document:
    entry: Document = {"name": column.name, "kind": column.kind}
    if column.kind == "category":
        entry["categories"] = list(column.categories)
    else:
        entry["range"] = [column.low, column.high]
    if column.unused:
        entry["unused"] = True
    if column.unit:
        entry["unit"] = column.unit
    if column.missing:
        entry["missing"] = max(round(column.missing, 4), 1e-4)  # Only a complete column has 0.
    return entry


def stale_warning(training: Mapping[str, Any]) -> str | None:
    """What to tell whoever exports or opens a model whose last update had too few rows to renew its promise."""
    if not training.get("stale"):
        return None
    return (
        "The alarm level or error bars are stale: they were set before an update that had too few new rows to set "
        "them again. Update with more rows, or train again."
    )


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def read_description(text: str | bytes) -> Description:
    """Parse a document, and refuse one that is not ours, is too large, or is newer than this release."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"its description is not JSON ({error})") from None
    version = fields.get(document, "format_version", int)
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade elmedge"
        )
    fields.require(version >= 1, "format_version", "1 or more")
    schema = _read_schema(document)
    if "events" in document:
        schema = replace(schema, events=_read_events(fields.get(document, "events", dict), schema))
    fields.require(("window" in document) == (document.get("front") == "window"), "front", "'window' for windows")
    if schema.window and schema.window.horizon:
        forecasts = schema.task == "regression" and schema.names[-len(schema.targets) :] == schema.targets
        fields.require(forecasts, "horizon", "that of a regression whose targets are its last channels")
    nodes = tuple(fields.get(entry, "nodes", int) for entry in fields.get(document, "members", list))
    fields.require(min(nodes, default=0) > 0, "members", "one or more, each with nodes")
    require_within_limits(schema.width, schema, nodes)
    head, fusion = HEADS[schema.task].read(document, schema, len(nodes)), Fusion.read(document, schema, len(nodes))
    precision = fields.choice(document, "precision", get_args(Precision))
    training = dict(fields.get(document, "training", dict, {}))
    # Release 0.1.0 kept it among the facts of training.
    entry = document.get("device", training.pop("device", None))
    device = None if entry is None else Device.read(entry)
    about = Description(document, schema, nodes, fusion, head, precision, training, device)
    return _with_embedding(about) if "embedding" in document else about


def read_front(about: Description) -> tuple[Front, dict[str, type[Layer]]]:
    """A .elm file's front, and the kinds of layer that may follow it."""
    document, schema = about.document, about.schema
    if schema.window and schema.window.sound:
        return Sound.read(document, schema), SOUND_LAYERS
    return FRONTS[fields.choice(document, "front", FRONTS, UNSTATED["front"])].read(document, schema), LAYERS


def _with_embedding(about: Description) -> Description:
    document, classes = about.document, len(about.schema.classes)
    size, axes = (fields.get(document["embedding"], key, int) for key in ("size", "novelty_axes"))
    scored = axes > 0 and fields.get(document["embedding"], "novelty_scored", bool, False)
    placing = size - classes if scored else size
    fits = classes > 0 and 0 <= axes <= placing and (axes == placing or "teaching" in document)
    fields.require(
        fits and placing > 0 and size <= MOST_AXES, "embedding", f"a classifier's, of up to {MOST_AXES} axes"
    )
    teaching = Teaching.read(document["teaching"], classes, placing) if "teaching" in document else None
    return replace(about, embedding_size=size, novelty_axes=axes, novelty_scored=scored, teaching=teaching)


def require_within_limits(inputs: int, schema: Schema, nodes: tuple[int, ...]) -> None:
    excess = exceeded_limit(inputs, schema.n_outputs, nodes)
    if excess:
        raise ModelFileError(f"it has {excess}")


def _read_schema(document: Document) -> Schema:
    task = fields.choice(document, "task", HEADS)
    columns = tuple(_read_column(entry) for entry in fields.get(document, "columns", list))
    fields.require(0 < len({column.name for column in columns}) == len(columns), "columns", "distinct, and not empty")
    if "longest_runs" in document:
        runs = fields.numbers(document, "longest_runs", len(columns))
        columns = tuple(replace(column, longest_run=max(int(run), 0)) for column, run in zip(columns, runs))
    return Schema(
        task=task,
        columns=columns,
        targets=fields.texts(document, "targets"),
        classes=_read_classes(document) if "classes" in document else (),
        missing_markers=fields.texts(document, "missing_markers", []),
        named=fields.get(document, "named", bool, True),
        window=_read_window(document["window"], columns) if "window" in document else None,
    )


def _read_window(entry: Document, columns: tuple[Column, ...]) -> Windowing:
    length, stride = fields.get(entry, "length", int), fields.get(entry, "stride", int)
    sound = fields.get(entry, "sound", bool, False)
    if excess := exceeded_window_limit(len(columns), length, stride, sound):
        raise ModelFileError(f"it has {excess}")
    fields.require(all(column.kind == "numeric" for column in columns), "columns", "numeric, as channels are")
    series, time = (fields.get(entry, key, str, "") or None for key in ("series", "time"))
    gap = fields.number(entry, "gap") if "gap" in entry else math.inf
    period, rate = fields.number(entry, "period", 0.0), fields.number(entry, "rate", 0.0)
    takes, horizon = fields.get(entry, "takes", bool, False), fields.get(entry, "horizon", int, 0)
    fields.require(0 <= horizon <= MAX_WINDOW, "horizon", f"from 0 to {MAX_WINDOW:,}")
    if sound:
        mel = Mel(round(rate))
        framed = len(columns) == 1 and mel.suits(length) and stride % mel.hop == 0
        fields.require(framed, "sound", "one channel, with a window and a stride that suit its rate")
    return Windowing(length, stride, series, time, period, gap, rate, takes, horizon, sound)


def _read_events(entry: Document, schema: Schema) -> Events:
    smoothing, threshold = fields.number(entry, "smoothing"), fields.number(entry, "threshold")
    hold_off = fields.get(entry, "hold_off", int)
    in_range = 1 <= smoothing <= 1e6 and 0 < threshold <= 1 and 1 <= hold_off <= 10**6
    fields.require(in_range, "events", "a smoothing and a hold-off from 1 to a million, and a threshold up to 1")
    labels = []
    for key in ("background", "short"):
        indices = fields.get(entry, key, list, [])
        fields.require(all(type(i) is int and 0 <= i < len(schema.classes) for i in indices), key, "classes' indices")
        labels.append(tuple(schema.classes[index] for index in indices))
    still = fields.numbers(entry, "still", len(schema.columns)) if "still" in entry else ()
    is_signal = schema.window is not None and not schema.window.sound and schema.task == "classification"
    fields.require(is_signal or not still, "still", "that of a classifier of windows other than sound")
    return Events(labels[0], labels[1], smoothing, threshold, hold_off, still)


def _read_classes(document: Document) -> tuple[Label, ...]:
    kind = _CLASS_TYPES[fields.choice(document, "class_type", _CLASS_TYPES)]
    classes = fields.numbers(document, "classes") if kind is float else tuple(fields.get(document, "classes", list))
    fields.require(all(type(label) is kind for label in classes), "classes", "of the stated class_type")
    fields.require(len(set(classes)) == len(classes), "classes", "two or more distinct labels")
    return classes


def _read_column(entry: Document) -> Column:
    name, missing = fields.get(entry, "name", str), fields.number(entry, "missing", 0.0)
    fields.require(0 <= missing <= 1, "missing", "a share from 0 to 1")
    if fields.choice(entry, "kind", ("numeric", "category")) == "category":
        categories = fields.texts(entry, "categories")
        fields.require(len(set(categories)) == len(categories), "categories", "distinct")
        return Column(name, "category", categories, missing=missing, unused=fields.get(entry, "unused", bool, False))
    low, high = fields.numbers(entry, "range", 2)
    fields.require(low <= high, "range", "a low and a high value")
    return Column(name, "numeric", low=low, high=high, missing=missing, unit=fields.get(entry, "unit", str, ""))
