"""What the benchmarks share: the data sets, the peers, and printing a table.

A data set is a folder with train.csv and test.csv, whose column `target` is to be predicted.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

PEERS = ("LightGBM", "random forest", "MLP")
_MOST_CLASSES = 100


@dataclass(frozen=True)
class Split:
    name: str
    regression: bool
    x_train: pd.DataFrame
    y_train: np.ndarray
    x_test: pd.DataFrame
    y_test: np.ndarray

    def peer_matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """Training and test rows as the peers take them: medians imputed, categories one-hot, float32."""
        onehot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        encoder = ColumnTransformer(
            [("numbers", SimpleImputer(strategy="median"), make_column_selector(dtype_include="number"))],
            remainder=onehot,
        ).fit(self.x_train)
        train, test = (np.ascontiguousarray(encoder.transform(x), np.float32) for x in (self.x_train, self.x_test))
        return train, test


def load_splits(folder: str | Path, regression: bool | None = None) -> list[Split]:
    """The data sets in `folder`, or only those of one task. A target of many numbers means regression."""
    splits = []
    for path in sorted(Path(folder).glob("*/train.csv")):
        train, test = pd.read_csv(path), pd.read_csv(path.with_name("test.csv"))
        y_train, y_test = train.pop("target").to_numpy(), test.pop("target").to_numpy()
        amounts = y_train.dtype.kind == "f" or (y_train.dtype.kind == "i" and len(np.unique(y_train)) > _MOST_CLASSES)
        splits.append(Split(path.parent.name, amounts, train, y_train, test, y_test))
    if not splits:
        raise SystemExit(f"{folder} has no folder with a train.csv in it.")
    return [split for split in splits if regression in (None, split.regression)]


def make_peer(name: str, regression: bool, seed: int = 0) -> Any:
    """A peer with its defaults, but for LightGBM's reg_lambda=1, without which it diverges on rare classes."""
    if name == "LightGBM":
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMRegressor if regression else LGBMClassifier)(reg_lambda=1, n_jobs=1, verbose=-1, random_state=seed)
    if name == "CatBoost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if regression else CatBoostClassifier
        return kind(thread_count=1, verbose=False, allow_writing_files=False, random_seed=seed)
    if name == "random forest":
        return (RandomForestRegressor if regression else RandomForestClassifier)(random_state=seed)
    return make_pipeline(StandardScaler(), (MLPRegressor if regression else MLPClassifier)(random_state=seed))


def peer_onnx(name: str, peer: Any, n_inputs: int) -> bytes:
    """A fitted peer as an ONNX file with the input `features`, and plain tensors for outputs."""
    if name == "LightGBM":
        from onnxmltools import convert_lightgbm
        from onnxmltools.convert.common.data_types import FloatTensorType

        types = [("features", FloatTensorType([None, n_inputs]))]
        return convert_lightgbm(peer, initial_types=types, zipmap=False, target_opset=13).SerializeToString()
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    options = {"zipmap": False} if hasattr(peer, "classes_") else None
    types = [("features", FloatTensorType([None, n_inputs]))]
    return convert_sklearn(peer, initial_types=types, options=options, target_opset=13).SerializeToString()


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
