"""The speed of default models on onnxruntime, beside their peers: python -m benchmarks.runtime DATASETS_FOLDER

Every contestant runs on one thread with the same session options. They take turns, and each keeps its best turn.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import PEERS, Split, geometric_mean, load_splits, make_peer, peer_onnx, print_table
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime import Predictor
from elmedge_runtime.input.rows import to_features
from elmedge_runtime.model.model import Model
from elmedge_runtime.serve.session import open_session

BATCH = 1024
ROUNDS = 30
TURN_SECONDS = 0.001
ROWS_IN_TURN = 32


def race(calls: dict[str, list[Callable[[], object]]]) -> dict[str, float]:
    """Microseconds of CPU time a call, for each contestant's list of calls."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        for name, turn in calls.items():
            turn[0]()
            start, count = time.thread_time(), 0
            while time.thread_time() - start < TURN_SECONDS:
                for call in turn:
                    call()
                count += len(turn)
            best[name] = min(best[name], 1e6 * (time.thread_time() - start) / count)
    return best


def peer_files(split: Split) -> dict[str, bytes]:
    train, _ = split.peer_matrices()
    files = {}
    for name in PEERS:
        peer = make_peer(name, regression=False)
        if name == "MLP":
            peer[-1].set_params(max_iter=3)  # Its speed does not depend on how long it trained.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            peer.fit(train, np.unique(split.y_train, return_inverse=True)[1])
        files[name] = peer_onnx(name, peer, train.shape[1])
    return files


def time_graphs(split: Split, model: Model, peers: dict[str, bytes]) -> tuple[dict[str, float], dict[str, float]]:
    """Microseconds a row, alone and in a batch. "mean" is the same members under a plain mean."""
    ours, theirs = to_features(model.schema, split.x_test).astype(np.float32), split.peer_matrices()[1]
    entries = {"elmedge": (build_onnx(model), ours)} | {name: (file, theirs) for name, file in peers.items()}
    if model.fusion.kind == "choquet":
        entries["mean"] = build_onnx(replace(model, fusion=replace(model.fusion, kind="mean"))), ours
    single, batch = {}, {}
    for name, (file, rows) in entries.items():
        run = open_session(file).run
        single[name] = [partial(run, None, {"features": rows[i : i + 1]}) for i in range(ROWS_IN_TURN)]
        batch[name] = [partial(run, None, {"features": np.resize(rows, (BATCH, rows.shape[1]))})]
    return race(single), {name: micros / BATCH for name, micros in race(batch).items()}


def time_wrapper(split: Split, model: Model) -> float:
    """Predictor.predict_proba on one array row, over a bare session.run for the same output."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(build_onnx(model))
        predictor, run = Predictor(path), open_session(path.read_bytes()).run
    rows = split.x_test[list(predictor.columns)].to_numpy()
    rows = np.ascontiguousarray(rows, object if rows.dtype == object else np.float32)
    features = to_features(model.schema, rows).astype(np.float32)
    quiet = [i for i, doubts in enumerate(predictor.run(rows).warnings) if not doubts][:ROWS_IN_TURN]
    times = race(
        {
            "wrapped": [partial(predictor.predict_proba, rows[i : i + 1]) for i in quiet],
            "bare": [partial(run, ["probabilities"], {"features": features[i : i + 1]}) for i in quiet],
        }
    )
    return times["wrapped"] / times["bare"]


def report(contests: list[tuple[Split, Model, dict[str, bytes]]]) -> None:
    rows, singles, batches, wrappers = [], [], [], []
    for split, model, peers in contests:
        single, batch = time_graphs(split, model, peers)
        singles.append(single)
        batches.append(batch)
        wrappers.append(time_wrapper(split, model))
        times = [f"{single[name]:.0f} / {batch[name]:.2f}" for name in ("elmedge", *PEERS)]
        rows.append([split.name, "+".join(str(len(member.layer)) for member in model.members), *times])
        rows[-1].append(f"{wrappers[-1]:.2f}")
    print("Microseconds a row: alone / in batches of 1,024.\n")
    print_table(["set", "nodes", "elmedge", *PEERS, "Predictor ÷ bare"], rows)

    def ratio(times: list[dict[str, float]], over: str, under: str) -> str:
        ratios = [entry[over] / entry[under] for entry in times if over in entry and under in entry]
        return f"{geometric_mean(ratios):.2f}" if ratios else "no such model"

    print_table(
        ["geometric mean", "measured"],
        [
            ["rows a second in batches, ÷ LightGBM's", ratio(batches, "LightGBM", "elmedge")],
            ["rows a second in batches, ÷ the random forest's", ratio(batches, "random forest", "elmedge")],
            ["time for one row, ÷ LightGBM's", ratio(singles, "elmedge", "LightGBM")],
            ["time for one row, ÷ the MLP's", ratio(singles, "elmedge", "MLP")],
            ["Choquet ÷ plain mean, one row", ratio(singles, "elmedge", "mean")],
            ["Choquet ÷ plain mean, 1,024 rows", ratio(batches, "elmedge", "mean")],
            ["`predict_proba` ÷ bare `session.run`, one row", f"{geometric_mean(wrappers):.2f}"],
        ],
    )


def report_guards(splits: list[Split]) -> None:
    """The guards read only the schema, so the smallest model serves."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for split in splits:
            kind = elmedge.ELMRegressor if split.regression else elmedge.ELMClassifier
            kind(n_hidden=2).fit(split.x_train, split.y_train).save(Path(folder, "model.elm"))
            flagged = sum(map(bool, Predictor(Path(folder, "model.elm")).run(split.x_test).warnings))
            rows.append((split.name, len(split.x_test), flagged))
    rows.append(("all", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    print_table(["set", "test rows", "flagged"], [(name, f"{n:,}", f"{f} ({f / n:.2%})") for name, n, f in rows])


def main(folder: str) -> None:
    splits = load_splits(folder)
    report_guards(splits)
    report(
        [
            (split, elmedge.ELMEnsembleClassifier().fit(split.x_train, split.y_train).model_, peer_files(split))
            for split in splits
            if not split.regression
        ]
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
