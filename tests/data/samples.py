"""A small made-up table of fan readings, and ways to read it back."""

import numpy as np
import pandas as pd

from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.loading import load_dataset


def fans(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    heat, flow = rng.normal(40, 5, rows).round(2), rng.normal(2400, 300, rows).round(1)
    return pd.DataFrame(
        {
            "heat": heat,
            "flow": flow,
            "rpm": rng.integers(800, 1900, rows),
            "hall": rng.choice(["attic", "cellar", "yard"], rows),
            "fault": np.where(heat > 43, "hot motor", np.where(flow < 2300, "blocked", "none found")),
        }
    )


def write(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def load(*paths, target="fault", roles=None, **reading):
    """The Dataset, the Typing and the reader's notes."""
    roles = Roles((target,), **(roles or {}))
    with open_table(list(map(str, paths)), ReadOptions(**reading), roles.named) as table:
        return (*load_dataset(table, roles), table.notes)


def load_frame(tmp_path, frame, **settings):
    frame.to_csv(tmp_path / "table.csv", index=False)
    return load(tmp_path / "table.csv", **settings)


def assert_holds(dataset, frame):
    """The dataset has just the frame's values, with the last column as its target."""
    schema = dataset.schema
    assert [name.lower() for name in schema.names + schema.targets] == list(frame.columns)
    for column, values, name in zip(schema.columns, dataset.features.T, frame.columns, strict=False):
        found = [column.categories[int(code)] for code in values] if column.kind == "category" else values
        np.testing.assert_array_equal(found, frame[name].to_numpy())
    assert [schema.classes[code] for code in dataset.targets] == frame.iloc[:, -1].tolist()
