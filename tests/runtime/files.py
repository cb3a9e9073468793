"""A model with familiar columns, and writing any model as either kind of file."""

import numpy as np

from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime.files.elm import save_model
from elmedge_runtime.model.row import Transform
from elmedge_runtime.model.schema import Column
from tests.builders import random_model, with_transforms

ROWS = [
    {"temperature": 61.2, "pressure": 1320.5, "site": "north"},
    {"temperature": 68.0, "pressure": 1105.0, "site": "NA"},
    {"temperature": None, "pressure": 1490.0, "site": "süd"},
]
FEATURES = np.array([[61.2, 1320.5, 0], [68, 1105, 2], [np.nan, 1490, 1]])


def pump_model(**schema):
    model = random_model(numeric=5, calibrated=True)
    columns = (
        Column("temperature", "numeric", low=56.0, high=71.0, missing=0.02),
        Column("pressure", "numeric", low=1100.0, high=1500.0),
        Column("site", "category", ("north", "süd", "NA")),
    )
    transforms = (
        Transform("linear", center=63.0, scale=0.25, fill=62.0),
        Transform("softsign", center=1300.0, scale=0.005, fill=1310.0, gain=3.0),
        Transform("onehot"),
    )
    schema = {"columns": columns, "classes": ("leak", "ok", "worn, 軸受"), **schema}
    return with_transforms(model, transforms, **schema)


def write(model, path):
    if path.suffix == ".elm":
        save_model(model, path)
    else:
        path.write_bytes(build_onnx(model))
    return path
