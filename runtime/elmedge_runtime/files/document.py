"""The JSON document that .elm and .onnx files share: writing it, and checking it before use."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, get_args

from elmedge_runtime.errors import ModelFileError
from elmedge_runtime.files.limits import exceeded_limit
from elmedge_runtime.model.model import (
    Activation,
    Fusion,
    FusionKind,
    Model,
    Precision,
    Transform,
    TransformKind,
    count_inputs,
)
from elmedge_runtime.model.schema import Column, Label, Schema, Task

FORMAT_VERSION = 1
Document = dict[str, Any]
_CLASS_TYPES: dict[str, type] = {"text": str, "integer": int, "real": float, "boolean": bool}


def describe(model: Model) -> Document:
    """What both kinds of file say of a model: its schema, and the outline of its parts."""
    schema = model.schema
    document: Document = {
        "format_version": FORMAT_VERSION,
        "task": schema.task,
        "targets": list(schema.targets),
        "columns": [_describe_column(column) for column in schema.columns],
        "members": [{"activation": m.activation, "nodes": m.n_nodes} for m in model.members],
        "fusion": {
            "kind": model.fusion.kind,
            "densities": list(model.fusion.densities),
            "lambda": model.fusion.lam,
        },
        "precision": model.precision,
        "training": dict(model.training),
    }
    if schema.task == "classification":
        document["classes"] = list(schema.classes)
        document["class_type"] = next(n for n, t in _CLASS_TYPES.items() if type(schema.classes[0]) is t)
    else:
        document["target_center"] = list(model.target_center)
        document["target_scale"] = list(model.target_scale)
    if model.temperatures is not None:
        document["calibration"] = {"kind": "temperature", "temperatures": list(model.temperatures)}
    if schema.missing_markers:
        document["missing_markers"] = list(schema.missing_markers)
    if not schema.named:
        document["named"] = False
    return document


def describe_transforms(model: Model) -> list[Document]:
    """The `transforms` key of a .elm file. An ONNX file has them in its graph instead."""
    return [asdict(transform) for transform in model.transforms]


def _describe_column(column: Column) -> Document:
    entry: Document = {"name": column.name, "kind": column.kind}
    if column.kind == "category":
        entry["categories"] = list(column.categories)
    else:
        entry["range"] = [column.low, column.high]
    if column.missing:
        entry["missing"] = round(column.missing, 4)
    return entry


def to_json(document: Document) -> str:
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


def from_json(text: str | bytes) -> Document:
    """Parse a document, and refuse one that is not ours or is newer than this release."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"its description is not JSON ({error})") from None
    version = _get(document, "format_version", int)
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade elmedge"
        )
    _require(version >= 1, "format_version", "1 or more")
    return dict(document)


def read_schema(document: Document) -> Schema:
    task = _kind(document, "task", get_args(Task))
    columns = tuple(_read_column(entry) for entry in _get(document, "columns", list))
    _require(0 < len({column.name for column in columns}) == len(columns), "columns", "distinct, and not empty")
    targets = _texts(document, "targets")
    _require(len(targets) == 1 or (task == "regression" and len(targets) > 1), "targets", "the targets' names")
    return Schema(
        task=task,
        columns=columns,
        targets=targets,
        classes=_read_classes(document) if task == "classification" else (),
        missing_markers=_texts(document, "missing_markers") if "missing_markers" in document else (),
        named=_get(document, "named", bool) if "named" in document else True,
    )


def _read_classes(document: Document) -> tuple[Label, ...]:
    kind = _CLASS_TYPES[_kind(document, "class_type", tuple(_CLASS_TYPES))]
    classes = _numbers(document, "classes") if kind is float else tuple(_get(document, "classes", list))
    _require(all(type(label) is kind for label in classes), "classes", "of the stated class_type")
    _require(2 <= len(set(classes)) == len(classes), "classes", "two or more distinct labels")
    return classes


def _read_column(entry: object) -> Column:
    name = _get(entry, "name", str)
    assert isinstance(entry, dict)
    missing = _number(entry, "missing") if "missing" in entry else 0.0
    _require(0 <= missing <= 1, "missing", "a share from 0 to 1")
    if _kind(entry, "kind", ("numeric", "category")) == "category":
        categories = _texts(entry, "categories")
        _require(len(set(categories)) == len(categories), "categories", "distinct")
        return Column(name, "category", categories, missing=missing)
    low, high = _numbers(entry, "range", 2)
    _require(low <= high, "range", "a low and a high value")
    return Column(name, "numeric", low=low, high=high, missing=missing)


def read_transforms(document: Document, schema: Schema) -> tuple[Transform, ...]:
    entries = _get(document, "transforms", list)
    _require(len(entries) == len(schema.columns), "transforms", "one for each column")
    numeric_keys = [field.name for field in fields(Transform) if field.type == "float"]
    transforms = []
    for entry, column in zip(entries, schema.columns):
        kind = _kind(entry, "kind", get_args(TransformKind))
        _require((kind == "onehot") == (column.kind == "category"), "transforms", "of their columns' kinds")
        numbers = {key: _number(entry, key) for key in numeric_keys}
        transforms.append(Transform(kind, **numbers, flag_missing=_get(entry, "flag_missing", bool)))
    return tuple(transforms)


def read_members(
    document: Document, schema: Schema, transforms: Sequence[Transform] = ()
) -> list[tuple[Activation, int]]:
    """Each member's activation and number of nodes."""
    members = [
        (_kind(entry, "activation", get_args(Activation)), _get(entry, "nodes", int))
        for entry in _get(document, "members", list)
    ]
    nodes = [count for _, count in members]
    _require(min(nodes, default=0) > 0, "members", "one or more, each with nodes")
    excess = exceeded_limit(count_inputs(schema, transforms), schema.n_outputs, nodes)
    if excess:
        raise ModelFileError(f"it has {excess}")
    return members


def read_fusion(document: Document, schema: Schema, n_members: int) -> Fusion:
    entry = _get(document, "fusion", dict)
    kind = _kind(entry, "kind", get_args(FusionKind))
    densities, lam = _numbers(entry, "densities", n_members), _number(entry, "lambda")
    _require((kind == "none") == (n_members == 1), "fusion", "'none' exactly when there is one member")
    _require(kind != "vote" or schema.task == "classification", "fusion", "no vote for regression")
    _require(all(0 < g <= 1 for g in densities), "densities", "above 0 and at most 1")
    _require(lam >= -1 and all(lam * g > -1 for g in densities), "lambda", "above -1")
    return Fusion(kind, densities, lam)


def read_temperatures(document: Document, n_members: int) -> tuple[float, ...] | None:
    if "calibration" not in document:
        return None
    _kind(document["calibration"], "kind", ("temperature",))
    temperatures = _numbers(document["calibration"], "temperatures", n_members)
    _require(min(temperatures) > 0, "temperatures", "positive")
    return temperatures


def read_target_scaling(document: Document, schema: Schema) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The targets' centres and scales; both empty for classes."""
    if schema.task == "classification":
        return (), ()
    scale = _numbers(document, "target_scale", schema.n_outputs)
    _require(min(scale) > 0, "target_scale", "positive")
    return _numbers(document, "target_center", schema.n_outputs), scale


def read_precision(document: Document) -> Precision:
    precision: Precision = _kind(document, "precision", get_args(Precision))
    return precision


def read_training(document: Document) -> Mapping[str, Any]:
    return dict(_get(document, "training", dict)) if "training" in document else {}


def _require(holds: bool, key: str, needed: str) -> None:
    if not holds:
        raise ModelFileError(f"its {key!r} must be {needed}")


def _get(entry: object, key: str, kind: type) -> Any:
    if not isinstance(entry, dict) or key not in entry:
        raise ModelFileError(f"its description has no {key!r}")
    _require(type(entry[key]) is kind, key, f"of type {kind.__name__}")
    return entry[key]


def _kind(entry: object, key: str, known: Sequence[str]) -> Any:
    kind = _get(entry, key, str)
    if kind not in known:
        raise ModelFileError(
            f"its {key} {kind!r} is not one that this release knows ({', '.join(known)}); upgrade elmedge"
        )
    return kind


def _is_number(value: Any) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 1e308)


def _number(entry: Document, key: str) -> float:
    _require(_is_number(entry.get(key)), key, "a finite number")
    return float(entry[key])


def _numbers(entry: object, key: str, count: int | None = None) -> tuple[float, ...]:
    values = _get(entry, key, list)
    _require(all(map(_is_number, values)), key, "finite numbers")
    _require(count is None or len(values) == count, key, f"{count} numbers")
    return tuple(map(float, values))


def _texts(entry: object, key: str) -> tuple[str, ...]:
    values = _get(entry, key, list)
    _require(all(type(value) is str for value in values), key, "a list of strings")
    return tuple(values)
