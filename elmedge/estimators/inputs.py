"""From what scikit-learn users pass to `fit` and `predict` to typed rows."""

import numbers
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d, validate_data

from elmedge.applicability import require_applicable
from elmedge.data.formats.block import frame_block
from elmedge.data.infer.extremes import Extremes, far_value_warnings, usual_targets
from elmedge.data.infer.leaks import find_leaks
from elmedge.data.infer.plan import TableSpec
from elmedge.data.infer.spellings import settle_case
from elmedge.data.loading import type_blocks
from elmedge.data.logs.channels import require_float32_detail
from elmedge.dataset import Dataset
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.errors import DataError
from elmedge_runtime.files.limits import exceeded_window_limit
from elmedge_runtime.input.logs import as_samples, as_windows
from elmedge_runtime.input.rows import RowReader, to_features
from elmedge_runtime.input.sound import as_fractions
from elmedge_runtime.model.mel import HIGHEST_RATE, LOWEST_RATE, Mel, sound_windowing
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Column, Label, Schema, Windowing, fold, listed

_LOUDEST_SOUND = 16


def is_dask(value: object) -> bool:
    return hasattr(value, "__dask_graph__")


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, UserWarning, stacklevel=4)


def warn_left_out(left_out: Mapping[str, str]) -> None:
    warn(f"Column {name!r} is left out: {reason}." for name, reason in left_out.items())


def _has_names(X: object) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def _numeric_array(estimator: Any, X: Any, reset: bool) -> Floats:
    array: Floats = validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
    return array


def training_features(estimator: Any, X: Any) -> tuple[tuple[Column, ...], Floats, Floats | None]:
    """The columns, their values, and any clock's times. It warns of columns left out, and sets `n_features_in_`."""
    if isinstance(X, pd.DataFrame) and (_has_names(X) or not all(map(pd.api.types.is_numeric_dtype, X.dtypes))):
        validate_data(estimator, X, skip_check_array=True)
        names = list(X.columns) if _has_names(X) else [f"x{i}" for i in range(X.shape[1])]
        spec = TableSpec.of_frame(X, names, _has_names(X), "regression")
        rows, typing = type_blocks(spec, [frame_block(X.set_axis(names, axis=1))])
        warn(typing.warnings)
        warn_left_out(typing.left_out)
        return rows.schema.columns, rows.features, rows.clock
    features = _numeric_array(estimator, X, reset=True)
    return _numeric_columns(features), features, None


def _numeric_columns(features: Floats) -> tuple[Column, ...]:
    lows, highs = np.nan_to_num(np.fmin.reduce(features)), np.nan_to_num(np.fmax.reduce(features))
    spans = zip(lows.tolist(), highs.tolist(), np.isnan(features).mean(axis=0).tolist(), strict=True)
    return tuple(Column(f"x{i}", "numeric", (), *span) for i, span in enumerate(spans))


def training_windows(estimator: Any, X: Any) -> tuple[tuple[Column, ...], Floats, Windowing]:
    """The same for X [cases, channels, length]. On a log, the model's windows come a quarter of that apart."""
    rate = getattr(estimator, "rate", None)
    require_applicable({"tilt": getattr(estimator, "tilt", None)}, None, True, "parameter", sound=rate is not None)
    windows = _three_axes(X if rate is None else as_fractions(X))
    validate_data(estimator, windows, skip_check_array=True)
    estimator.n_features_in_ = windows.shape[1]
    _, channels, length = windows.shape
    window = Windowing(length, max(1, length // 4)) if rate is None else _sound_windowing(rate, channels, length)
    if excess := exceeded_window_limit(channels, length, window.stride, rate is not None):
        raise DataError(f"X is [cases, channels, length] = {list(windows.shape)}, so the model would have {excess}.")
    if rate is not None:
        if np.nanmax(windows) > _LOUDEST_SOUND:
            raise DataError(
                f"Sound is in fractions of full scale, and X reaches {np.nanmax(windows):g}. Divide it by 32768."
            )
        return (Column("x0", "numeric", low=-1.0, high=1.0),), windows, window
    columns = _numeric_columns(windows.transpose(0, 2, 1).reshape(-1, channels))
    dead = [column.name for column in columns if column.low == column.high]
    if dead:
        warn([f"These channels never change, as if their sensors were dead: {listed(dead)}."])
    for column, values in zip(columns, windows[:: 1 + len(windows) // 200].transpose(1, 0, 2), strict=True):
        require_float32_detail(column.name, values.ravel())
    return columns, windows, window


def _sound_windowing(rate: Any, channels: int, length: int) -> Windowing:
    if not isinstance(rate, numbers.Integral) or not LOWEST_RATE <= int(rate) <= HIGHEST_RATE:
        raise ValueError(f"rate must be a whole number from {LOWEST_RATE:,} to {HIGHEST_RATE:,}, not {rate!r}.")
    if channels > 1 or not Mel(int(rate)).suits(length):
        raise DataError(
            f"With a rate, X is sound: one channel, at least 0.15 s long. It has {channels} of {length:,} samples. "
            "Mix or pad it, or leave the rate out."
        )
    return sound_windowing(int(rate), length)


def _three_axes(X: Any) -> Floats:
    """As in aeon, X [cases, length] has one channel."""
    if isinstance(X, list) and len(shapes := {np.shape(case) for case in X}) > 1:
        raise DataError(f"The cases of X have shapes {listed(sorted(shapes), 3)}. Cut or resample them to one length.")
    windows: Floats = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", allow_nd=True)
    if windows.ndim > 3:
        raise DataError(f"X has shape {list(windows.shape)}, and must be [cases, channels, length].")
    return windows if windows.ndim == 3 else windows[:, None]


def _as_table(estimator: Any, schema: Schema, X: Any) -> Any:
    """New rows in a form whose columns bind by name, or None where they can only be an array of numbers."""
    if (isinstance(X, list) and len(X) > 0 and isinstance(X[0], dict)) or (schema.named and _has_names(X)):
        return X
    given = list(getattr(estimator, "feature_names_in_", schema.names))
    if len(given) == len(schema.columns) and all(column.kind == "numeric" for column in schema.columns):
        return None
    frame = pd.DataFrame(X)
    if frame.shape[1] != len(given):
        raise DataError(f"X has {frame.shape[1]} features, but the model is expecting {len(given)} features.")
    return frame.set_axis(given, axis=1)


def prediction_features(estimator: Any, schema: Schema, X: Any) -> Floats:
    """Features [n, columns] of new rows: by name where both sides have names, and otherwise by position."""
    if schema.window:
        return as_windows(schema, _three_axes(as_samples(schema, X)))
    table = _as_table(estimator, schema, X)
    return _numeric_array(estimator, X, reset=False) if table is None else to_features(schema, table)


def unseen_categories(estimator: Any, schema: Schema, X: Any) -> list[str]:
    """A message for each column of X that holds categories which the model does not know."""
    if schema.window:
        return []
    table, unseen = _as_table(estimator, schema, X), defaultdict(set)
    if any(column.kind == "category" for column in schema.columns):
        for block in RowReader(schema).read(table)[1]:
            for column, text in (cell for row in block.unseen.values() for cell in row.items()):
                unseen[schema.names[column]].add(text)
    return [f"{name!r} has new categories, which count as missing: {listed(sorted(unseen[name]))}." for name in unseen]


def _class_labels(y: Any) -> Array:
    """Labels [n], checked as scikit-learn checks them."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    labels: Array = column_or_1d(np.asarray(y), warn=True)
    if pd.isna(labels).any():
        raise DataError(f"y is missing (NaN) in {pd.isna(labels).sum():,} rows. Drop them before fitting.")
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        kinds = {type(label) for label in labels}
        if not all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
            found = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise DataError(f"Unknown label type: y holds {found}. Labels must be all text or all numbers.")
        if not isinstance(y, pd.Series):
            check_classification_targets(labels)
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "OUbiuf":
        raise DataError(f"Unknown label type: y holds {labels.dtype}. Labels must be text, numbers or booleans.")
    if labels.dtype.kind == "f":
        check_classification_targets(check_array(labels, ensure_2d=False, input_name="y"))
    return labels


def class_codes(y: Any, known: tuple[Label, ...], announced: Any) -> tuple[tuple[Label, ...], Ints]:
    """The `known` classes, then the others among y and those `announced`; and each row's index [n] in them."""
    codes, found = pd.factorize(_class_labels(y))
    present, given = _plain(found), (*known, *(() if announced is None else _plain(_class_labels(announced))))
    if isinstance(y, pd.Series) and y.dtype != "category" and all(isinstance(label, str) for label in present):
        present = _respelt(str(y.name or "y"), Counter(dict(zip(found, np.bincount(codes), strict=True))), given)
    labels = {*given, *present}
    if len({type(label) for label in labels}) > 1:
        raise DataError(f"y holds labels such as {present[0]!r}, of another type than the model's other classes.")
    # New classes follow the known ones, so that the indices on a device stay as they were.
    classes = (*known, *sorted(labels - set(known)))
    places = {label: i for i, label in enumerate(classes)}
    return classes, np.array([places[label] for label in present], dtype=np.int64)[codes]


def _respelt(name: str, counts: Counter[str], classes: tuple[Label, ...]) -> list[Label]:
    """Each label, or the class that it is a slip for, by the rule for a file's column."""
    usual, totals = dict[str, str](), Counter[str]()
    for label, count in [*((str(label), 5 * counts.total()) for label in classes), *counts.most_common()]:
        usual.setdefault(label.strip(), label)
        totals[label.strip()] += count
    kept, notes = settle_case(name, totals, None)
    warn(notes)
    joined = {fold(text): usual[text] for text in kept}
    return [s if s in classes else usual[s.strip()] if s.strip() in kept else joined[fold(s)] for s in counts]


def _plain(labels: Array) -> list[Label]:
    return [str(label) if isinstance(label, str) else label for label in labels.tolist()]


def regression_targets(y: Any) -> Floats:
    """Targets [n] or [n, targets]."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    targets: Floats = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return targets


def target_names(y: Any, count: int) -> tuple[str, ...]:
    names = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    if len(set(names)) == count and all(isinstance(name, str) for name in names):
        return tuple(map(str, names))
    return ("target",) if count == 1 else tuple(f"target{i}" for i in range(count))


def make_dataset(
    schema: Schema, features: Floats, targets: Array, sample_weight: Any, groups: Any = None, times: Any = None
) -> Dataset:
    check_consistent_length(features, targets, groups, times)
    return Dataset(schema, features, targets, _weights(sample_weight, len(features)), _codes(groups), _times(times))


def warn_of_targets(rows: Dataset, earlier: Model | None = None) -> None:
    """The warnings that a file's rows draw about their targets. `earlier` is the model that they update."""
    warn(find_leaks(rows) if rows.schema.named and not earlier else ())
    if rows.schema.task == "regression":
        found = [Extremes.of(values, "y, row {}".format) for values in rows.targets.T]
        found = (
            [new.beside(*ends) for new, ends in zip(found, usual_targets(earlier), strict=False)] if earlier else found
        )
        warn(far_value_warnings(dict(zip(rows.schema.targets, found, strict=True))))


def _weights(sample_weight: Any, n: int) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n, sample_weight)
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n,):
        raise DataError(f"sample_weight has shape {weights.shape}, and needs one number for each of {n:,} rows.")
    if (weights < 0).any():
        raise DataError("Negative values in sample_weight: weights must be 0 or more.")
    return weights


def _codes(groups: Any) -> Ints | None:
    return None if groups is None else np.asarray(pd.factorize(pd.Series(groups), use_na_sentinel=False)[0])


def _times(times: Any) -> Floats | None:
    if times is None:
        return None
    series = pd.Series(times)
    if series.isna().any():
        raise DataError(f"times is missing in {series.isna().sum():,} rows, and validation by time needs them all.")
    if pd.api.types.is_string_dtype(series):
        series = pd.to_datetime(series, format="ISO8601", utc=True)
    return np.asarray(series.rank(method="dense"), dtype=np.float64)
