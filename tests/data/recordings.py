"""A made-up signal, the ways that people capture it, and what the readers make of those."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd

from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import with_labels
from elmedge.data.loading import load_dataset
from tests.cli.running import on_device

START = pd.Timestamp("2024-03-25 10:00:00")


def signal(rows=120, pace=0.3, seed=0):
    """Three channels, x, y and z."""
    waves = np.sin(pace * np.arange(rows)[:, None] + [0, 2, 4]) + np.random.default_rng(seed).normal(0, 0.05, (rows, 3))
    return pd.DataFrame(waves.round(2), columns=[*"xyz"])


def windows_of(*recordings, length=16, stride=4):
    """The windows [n, channels, length] that each recording should give, cut one by one."""
    arrays = [np.asarray(rows, np.float32).reshape(len(rows), -1) for rows in recordings]
    return np.array([rows[i : i + length].T for rows in arrays for i in range(0, len(rows) - length + 1, stride)])


def lines_of(frame, form="{x},{y},{z}"):
    return [form.format(i=i, **row) for i, row in enumerate(frame.to_dict("records"))]


def save(content, name="log.csv"):
    """A DataFrame, or a list of lines."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    is_frame = isinstance(content, pd.DataFrame)
    Path(name).write_text(content.to_csv(index=False) if is_frame else "".join(f"{line}\n" for line in content))
    return name


def read(*paths, reading=None, window=16, targets=(), **roles):
    """The windows that training gets, and how the log was understood."""
    roles = Roles(targets, None if targets else "anomaly", window=window, **roles)
    with open_table(paths, ReadOptions(**(reading or {})), roles.named) as table:
        return load_dataset(with_labels(table, targets[0]) if targets else table, roles)


def assert_reads(path, *recordings, names=None, **settings):
    """Training gets just these recordings' windows. Returns how the log was understood."""
    dataset, typing = read(path, **settings)
    window = typing.schema.window
    np.testing.assert_array_equal(dataset.features, windows_of(*recordings, length=window.length, stride=window.stride))
    assert typing.windows["recordings"] == len(recordings)
    assert names is None or typing.schema.names == tuple(names)
    return typing


def sample(frame, interval=10):
    """As Edge Impulse stores one."""
    sensors = [{"name": name, "units": "g"} for name in frame]
    payload = {"interval_ms": interval, "sensors": sensors, "values": frame.to_numpy().tolist()}
    return {"protected": {"ver": "v1", "alg": "none"}, "signature": "0" * 64, "payload": payload}


def save_export(folder="export"):
    """Three training samples and a testing one of each of two classes. Only the list has their labels."""
    files = []
    for i, (label, pace) in enumerate([("slow", 0.3), ("fast", 1.2)] * 4):
        part = "training" if i < 6 else "testing"
        save([json.dumps(sample(signal(64, pace, i)))], f"{folder}/{part}/s{i}.json")
        files.append({"path": f"{part}/s{i}.json", "category": part, "label": {"type": "label", "label": label}})
    save([json.dumps({"version": 1, "files": files})], f"{folder}/info.labels")
    save(["Exported data"], f"{folder}/README.txt")
    return files


def piped(model, path, *flags):
    """What the runtime answers when the file comes through a pipe, and the finished process."""
    done = on_device("predict", model, *flags, stdin=Path(path).read_bytes())
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return pd.read_csv(io.StringIO(done.stdout or "row")), done
