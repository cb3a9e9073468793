"""The skl2onnx converter: the exported file's own nodes, inlined, between skl2onnx's inputs and outputs."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import (
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_numpy_type,
)

from elmedge_exporters.lowering import Lowered, lower
from elmedge_exporters.onnx.file import add_model
from elmedge_exporters.writing.onnx_builder import OPSET, Builder
from elmedge_runtime.arrays import Array
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import NUMBER_PATTERN, Column, Schema, listed
from elmedge_runtime.serve.session import CLASS_INDEX

_CLASSIFIER_OPTIONS = {"zipmap": [True, False, "columns"], "output_class_labels": [False, True], "nocl": [False]}
_AXES_BECOME_AN_INPUT = 18  # The opset; nothing else in the graph changes form after 13.


def register_converters(classifiers: Sequence[type], regressors: Sequence[type]) -> None:
    """Register estimator classes that have a `model_` once fitted."""
    for estimator in (*classifiers, *regressors):
        options = _CLASSIFIER_OPTIONS if estimator in classifiers else None
        update_registered_converter(estimator, f"Elmedge{estimator.__name__}", _shapes, _convert, options=options)


def _model(operator: Any) -> Model:
    if not hasattr(operator.raw_operator, "model_"):
        raise DataError(f"This {type(operator.raw_operator).__name__} is not fitted. Call fit before converting it.")
    model: Model = operator.raw_operator.model_
    return model


def _shapes(operator: Any) -> None:
    schema, rows = _model(operator).schema, operator.inputs[0].get_first_dimension()
    *label, numbers = operator.outputs
    numbers.type.shape = [rows, schema.n_outputs]
    if label:
        label[0].type = (StringTensorType if isinstance(schema.classes[0], str) else Int64TensorType)([rows])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx insists on these parameters' names."""
    if container.target_opset < OPSET:
        raise DataError(f"The model needs opset {OPSET} or later, not {container.target_opset}. Raise target_opset.")
    lowered = lower(_model(operator))
    b = Builder(prefix=f"{scope.get_unique_variable_name('elm')}_")
    *label, numbers = operator.outputs
    ports = add_model(b, lowered, _features(b, operator, lowered), inline=True)
    outputs, order = (
        ports[lowered.reference.head.port].value,
        np.argsort(np.array(lowered.reference.schema.classes, object)),
    )
    if (np.diff(order) < 0).any():  # An update has appended classes, and `classes_` is sorted.
        outputs = b.op("Gather", outputs, b.ints(*order), axis=1)
    b.rename(b.cast(outputs, guess_numpy_type(numbers.type)), numbers.full_name)
    if label:
        b.rename(_label(b, lowered.reference.schema, ports[CLASS_INDEX].value), label[0].full_name)
    for node in b.nodes:
        _add_node(scope, container, b, node)
    for tensor in b.initializers:
        container.add_initializer(tensor.name, tensor.data_type, list(tensor.dims), tensor)


def _add_node(scope: Any, container: Any, b: Builder, node: NodeProto) -> None:
    inputs, attributes = list(node.input), {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if "axes" in attributes and container.target_opset >= _AXES_BECOME_AN_INPUT:
        inputs.append(b.ints(*attributes.pop("axes")))
    name, version = scope.get_unique_operator_name(node.op_type), 2 if node.domain else None
    container.add_node(node.op_type, inputs, list(node.output), node.domain, version, name, **attributes)


def _label(b: Builder, schema: Schema, index: str) -> str:
    if isinstance(schema.classes[0], str):
        names: dict[str, Any] = {"keys_int64s": range(schema.n_outputs), "values_strings": schema.classes}
        return b.op("LabelEncoder", index, domain="ai.onnx.ml", **names)
    if not all(float(label).is_integer() for label in schema.classes):
        raise DataError(f"skl2onnx takes only text or whole numbers as classes, not {listed(schema.classes)}.")
    return b.op("Gather", b.constant(schema.classes, np.int64), index)


def _features(b: Builder, operator: Any, lowered: Lowered) -> str:
    """The model's features [N, columns], from one tensor or from one for each column of a DataFrame."""
    columns, parts = lowered.reference.schema.columns, []
    sources = _sources(operator, lowered.reference.schema)
    for column, (variable, _) in zip(columns, sources, strict=True):
        if column.name in lowered.front.wide_columns and isinstance(variable.type, FloatTensorType):
            raise DataError(f"float32 is too coarse for column {column.name!r}. Convert with float64 input.")
        if column.kind == "numeric" and isinstance(variable.type, StringTensorType):
            raise DataError(f"Column {column.name!r} is numeric in the model, but its input is text. Give numbers.")
    only = operator.inputs[0]
    if all(column.kind == "numeric" for column in columns) and sources == [(only, i) for i in range(_width(only))]:
        return b.cast(only.full_name, lowered.front.input_type)
    for column, (variable, i) in zip(columns, sources, strict=True):
        cells = variable.full_name if _width(variable) == 1 else b.op("Gather", variable.full_name, b.ints(i), axis=1)
        if column.kind == "category":
            cells = _codes(b, column, cells, variable.type)
        parts.append(b.cast(cells, lowered.front.input_type))
    return b.op("Concat", *parts, axis=1)


def _width(variable: Any) -> int:
    shape = variable.type.shape
    if len(shape) != 2 or not isinstance(shape[1], int | np.integer):
        raise DataError(f"Input {variable.raw_name!r} has shape {shape}, and needs [None, its number of columns].")
    return int(shape[1])


def _sources(operator: Any, schema: Schema) -> list[tuple[Any, int]]:
    """For each of the model's columns, the input that holds it and where."""
    offered = [(variable, i) for variable in operator.inputs for i in range(_width(variable))]
    names = [variable.raw_name for variable, _ in offered]
    by_name = schema.named and len(operator.inputs) == len(offered) > 1
    if not by_name:
        # What fit was given, which may have had columns that the model left out.
        names = list(getattr(operator.raw_operator, "feature_names_in_", schema.names))
        if len(names) != len(offered):
            raise DataError(f"The input has {len(offered)} columns, and the model was fitted on {len(names)}.")
    return [offered[position] for position in schema.bind(names)]


def _category_values(column: Column, input_type: Any) -> Array:
    """The categories [k] as numbers that an input of this type can be compared with."""
    texts = [{"false": "0", "true": "1"}.get(text.lower(), text) for text in column.categories]
    if not all(re.fullmatch(NUMBER_PATTERN, text) for text in texts):
        raise DataError(
            f"Column {column.name!r} has the categories {listed(column.categories)}, but its input is numbers. "
            "Convert with a DataFrame, which gives it a text input, or use elmedge.export."
        )
    integers = {i: int(text) for i, text in enumerate(texts) if re.fullmatch(r"[+-]?[0-9]{1,18}", text)}
    if np.issubdtype(input_type, np.integer) and len(integers) == len(texts):
        values: Array = np.array(list(integers.values()), np.int64)
    else:
        values = np.array(texts, float).astype(np.float32 if input_type == np.float32 else np.float64)
    if len(np.unique(values)) < len(values) or any(values[i].item() != code for i, code in integers.items()):
        raise DataError(
            f"{values.dtype} cannot tell apart the categories of column {column.name!r}: {listed(column.categories)}. "
            "Convert with an int64 or text input for it, or use elmedge.export."
        )
    return values


def _codes(b: Builder, column: Column, cells: str, tensor_type: Any) -> str:
    """A category's values [N, 1] to their codes, with NaN for any other value."""
    keys: dict[str, Any] = {"keys_strings": column.categories}
    if not isinstance(tensor_type, StringTensorType):
        # LabelEncoder's only numeric keys are float32 and int64, so the values are compared here, in their own type.
        values = _category_values(column, guess_numpy_type(tensor_type))
        hot = b.cast(b.op("Equal", b.cast(cells, values.dtype), b.constant(values, values.dtype)))
        places = np.arange(1.0, len(values) + 1)
        cells, keys = b.op("MatMul", hot, places[:, None]), {"keys_floats": places.tolist()}
    codes = [float(code) for code in range(len(column.categories))]
    return b.op("LabelEncoder", cells, domain="ai.onnx.ml", values_floats=codes, default_float=math.nan, **keys)
