"""Anomaly detection beside its peers: python -m benchmarks.anomaly PART FOLDER [--seeds N]

For `tables`, `device` and `updates`, FOLDER has an .npz for each set, with X_train (normal rows), X_test and y_test (1
for an anomaly). For `windows` it has classified windows, and each class is in turn the healthy one. For `speeds` it has
the logs fan-healthy, fan-later and fan-faults, and for `sound` the folders normal and abnormal.
"""

import argparse
import ctypes
import itertools
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
from scipy.stats import kurtosis, skew
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.common import print_table
from elmedge import ELMAnomalyDetector
from elmedge.evaluation.contenders import DETECTORS
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.onnx.file import build_onnx
from tests.anomaly.device import Device, write_c
from tests.anomaly.machines import readings
from tests.cli.running import run as run_command
from tests.devices.cortex_m import Subject

_MOST_WINDOWS = 300
_SUBJECT = """
#include "pump.c"
static pump_state state;
int subject(const float *features, float *score) { if (!state.stamp) pump_init(&state); (void)score; return CALL; }
"""
_LISTEN = """
#include "m.c"
void play(const float *samples, long count, int *events)
{
    static m_listener listener;
    m_listener_init(&listener);
    for (; count--; samples += M_N_CHANNELS) *events++ = m_listen(&listener, samples, 0);
}
"""


def sets(folder: str) -> Iterator[tuple[str, Any]]:
    return ((path.stem, dict(np.load(path))) for path in sorted(Path(folder).glob("*.npz")))


def area(faulty: np.ndarray, scores: np.ndarray) -> float:
    return 100 * float(roc_auc_score(faulty, scores))


def neighbours(train: np.ndarray, test: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(NearestNeighbors(n_neighbors=min(count, len(train))).fit(train).kneighbors(test)[0].mean(axis=1))


def report(header: list[str], results: dict[str, np.ndarray]) -> None:
    table = np.array(list(results.values()))
    rows = {**results, "mean": table.mean(axis=0), "median": np.median(table, axis=0)}
    print_table(["set", *header], [[name, *(f"{value:.2f}" for value in row)] for name, row in rows.items()])


def table_run(data: Any, seed: int) -> list[float]:
    train, test, faulty = data["X_train"].astype(float), data["X_test"].astype(float), data["y_test"] > 0
    ours = ELMAnomalyDetector(random_state=seed).fit(train)
    scores, scaler = -ours.score_samples(test), StandardScaler().fit(train)
    scaled = scaler.transform(train), scaler.transform(test)
    peers = [-make(seed).fit(scaled[0]).score_samples(scaled[1]) for make in DETECTORS.values()]
    areas = [area(faulty, own) for own in (scores, *peers, neighbours(*scaled, 5))]
    mean = area(faulty, ours.decision_matrix(test).mean(axis=(1, 2)))
    # Faults that are hidden in the training rows are not scored.
    hidden = np.random.default_rng(seed).permutation(np.flatnonzero(faulty))[: min(len(train) // 49, faulty.sum() // 2)]
    rest = np.setdiff1d(np.arange(len(test)), hidden)
    spoilt = -ELMAnomalyDetector(random_state=seed).fit(np.vstack([train, test[hidden]])).score_samples(test[rest])
    rates = [100 * float((own > 1).mean()) for own in (scores[~faulty], scores[faulty], spoilt[faulty[rest]])]
    return [*areas, mean, len(build_onnx(ours.model_)) / 1024, *rates[:2], area(faulty[rest], spoilt), rates[2]]


def tables(folder: str, seeds: range) -> None:
    header = ["elmedge", *DETECTORS, "neighbours", "plain mean", "ONNX, KB", "false alarms, %", "caught, %"]
    results = {name: np.mean([table_run(data, seed) for seed in seeds], axis=0) for name, data in sets(folder)}
    report([*header, "with 2% faults: area", "caught, %"], results)


def by_hand(windows: np.ndarray) -> np.ndarray:
    """Each channel's mean, deviation, extremes, skew, kurtosis and 16 spectral bands."""
    moments = [of(windows, axis=2) for of in (np.mean, np.std, np.min, np.max, skew, kurtosis)]
    power = np.abs(np.fft.rfft(windows)) ** 2
    bands = [np.log(band.mean(axis=2) + 1e-9) for band in np.array_split(power, 16, axis=2)]
    return np.nan_to_num(np.hstack(moments + bands))


def window_run(train: np.ndarray, test: np.ndarray, faulty: np.ndarray, seed: int) -> list[float]:
    from aeon.transformations.collection.convolution_based import MiniRocket

    ours, rocket = ELMAnomalyDetector(random_state=seed).fit(train), MiniRocket(random_state=seed).fit(train)
    features = rocket.transform(train), rocket.transform(test)
    scaler, scores = StandardScaler().fit(features[0]), -ours.score_samples(test)
    forest = -IsolationForest(random_state=seed).fit(by_hand(train)).score_samples(by_hand(test))
    peers = neighbours(*features, 1), neighbours(*map(scaler.transform, features), 1), forest  # type: ignore[call-arg]
    areas = [area(faulty, ranking) for ranking in (scores, *peers)]
    flash, instructions, _ = CCost(lower_for_c(ours.model_))(ours.model_.members)
    return [*areas, 100 * float((scores[~faulty] > 1).mean()), flash / 1024, instructions / 1000]


def windows(folder: str, seeds: range) -> None:
    results = {}
    for name, data in sets(folder):
        some = np.random.default_rng(0).permutation(len(data["y_test"]))[:_MOST_WINDOWS]
        train, test, labels = data["X_train"], data["X_test"][some], data["y_test"][some]
        runs = [
            window_run(train[data["y_train"] == healthy], test, labels != healthy, seed)
            for healthy in np.unique(labels)
            for seed in seeds
        ]
        results[name] = np.mean(runs, axis=0)
    peers = ["MiniRocket, nearest", "the same, standardised", "by hand, isolation forest"]
    report(["elmedge", *peers, "false alarms, %", "flash, KB", "k instructions"], results)


def moved_run(data: Any, seed: int, folder: Path) -> list[float]:
    """Each column is shifted by N(0, 1) deviations and scaled by 0.5 to 2. A small set's rows come round again."""
    rng, train, faulty = np.random.default_rng(seed), data["X_train"].astype(float), data["y_test"] > 0
    shift, gain = rng.normal(size=train.shape[1]) * train.std(axis=0), 2 ** rng.uniform(-1, 1, train.shape[1])
    there, test = ((rows - train.mean(axis=0)) * gain + train.mean(axis=0) + shift for rows in (train, data["X_test"]))
    device = Device(ELMAnomalyDetector(updatable=True, random_state=seed).fit(train).model_, folder)
    before, taught = device.score(test), rng.permutation(there)[:1000]
    assert device.learn(np.resize(taught, (1000, train.shape[1]))) == 0
    after, local = device.score(test), -ELMAnomalyDetector(random_state=seed).fit(there).score_samples(test)
    return [*(area(faulty, own) for own in (before, after, local)), 100 * float((after[~faulty] > 1).mean())]


def device(folder: str, seeds: range) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        results = {
            name: np.mean([moved_run(data, seed, scratch / f"{name}{seed}") for seed in seeds], axis=0)
            for name, data in sets(folder)
        }
        report(["before", "after 1,000 rows", "trained there", "false alarms, %"], results)

        model = ELMAnomalyDetector(updatable=True).fit(readings(2000, 0, columns=16)).model_
        state, rows = len(Device(model, scratch).state), []
        write_c(model, scratch)
        calls = {"predict": "features, score", "score": "&state, features, score", "learn": "&state, features"}
        for function, arguments in calls.items():
            (scratch / "subject.c").write_text(_SUBJECT.replace("CALL", f"pump_{function}({arguments})"))
            run = Subject(scratch / "subject.c").run(readings(200, 1, columns=16).astype(np.float32), 1)
            assert (run.statuses >= 0).all()
            rows.append([function, f"{run.instructions[1:].max():,.0f}", run.stack, f"{state:,}"])
    print_table(["Cortex-M4F, 16 columns", "most instructions", "stack, B", "state, B"], rows)


def updates(folder: str, seeds: range) -> None:
    """The C learns up to 1,000 healthy test rows, with and without 3% faults. The other test rows are scored."""
    results = {}
    for name, data in sets(folder):
        model, faulty = ELMAnomalyDetector(updatable=True).fit(data["X_train"]).model_, data["y_test"] > 0
        with tempfile.TemporaryDirectory() as scratch:
            learner, runs = Device(model, Path(scratch)), []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            healthy, faults = (rng.permutation(data["X_test"][rows]) for rows in (~faulty, faulty))
            new, healthy = np.split(healthy, [min(1000, len(healthy) * 2 // 3)])
            hidden, faults = np.split(faults, [min(round(0.03 * len(new)), len(faults) // 2)])
            runs.append([])
            for rows in (new[:0], new, rng.permutation(np.vstack([new, hidden]))):
                assert learner.init() == learner.learn(rows) == 0
                runs[-1].append(100 * np.mean(learner.score(faults) > 1))
            runs[-1].append(100 * np.mean(learner.score(healthy) > 1))
        results[name] = np.mean(runs, axis=0)
    report(["caught before, %", "after a clean update", "after one with 3% faults", "false alarms then, %"], results)


def listener_for(files: list[Path], options: str, scratch: str) -> Callable[[np.ndarray], list[int]]:
    """Trains a detector, and gives a function from samples to the rows from 0 at which its C alarms."""
    run_command(f"train {' '.join(map(str, files))} --task anomaly {options} -o {scratch}/m.elm")
    run_command(f"export {scratch}/m.elm -o {scratch}/m.c")
    Path(scratch, "loop.c").write_text(_LISTEN)
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "loop.c", "-lm", "-o", "m.so"], cwd=scratch, check=True)
    library = ctypes.CDLL(f"{scratch}/m.so")

    def alarms(samples: np.ndarray) -> list[int]:
        rows, events = np.ascontiguousarray(samples, np.float32), np.empty(len(samples), np.intc)
        library.play(rows.ctypes, ctypes.c_long(len(rows)), events.ctypes)
        return np.flatnonzero(events == 1).tolist()

    return alarms


def speeds(folder: str, seeds: range) -> None:
    """The healthy log has four speeds of equal length. Each seed learns them in another order."""
    healthy, later, faults = (pd.read_csv(f"{folder}/fan-{name}.csv.gz") for name in ("healthy", "later", "faults"))
    faulty, rows = (faults.state != "ok").to_numpy(), []
    runs = np.cumsum(np.diff(faulty, prepend=False))
    for seed, count in itertools.product(seeds, (1, 4)):
        order = list(itertools.permutations(range(4)))[11 * seed % 24]
        places = np.arange(len(healthy)).reshape(4, -1)[list(order)].reshape(count, -1)
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, f"{i}.csv") for i in range(count)]
            for file, part in zip(files, places, strict=True):
                healthy.iloc[part][[*"xyz"]].to_csv(file, index=False)
            alarms = listener_for(files, f"--window 200 --seed {seed}", scratch)
        heard = np.array(alarms(faults[[*"xyz"]].to_numpy()), int)
        found = len(set(runs[heard[faulty[heard]]]))
        rows.append([order, count, found, len(heard) - found, len(alarms(later[[*"xyz"]].to_numpy()))])
    print_table(["order", "files", f"found, of {len(set(runs[faulty]))}", "other alarms", "alarms later"], rows)


def sound(folder: str, seeds: range) -> None:
    """Each third of the normal clips is held out in turn, and every clip is played by itself."""
    normal, abnormal = (sorted(Path(folder, kind).iterdir()) for kind in ("normal", "abnormal"))
    counts = np.zeros(5, int)
    for third in range(3):
        held = normal[third::3]
        with tempfile.TemporaryDirectory() as scratch:
            alarms = listener_for([clip for clip in normal if clip not in held], "", scratch)
        cases = [*((held, gain) for gain in (1, 1.5, 2, 3)), (abnormal[third::3], 1)]
        counts += [sum(bool(alarms(gain * soundfile.read(c)[0][:, None])) for c in clips) for clips, gain in cases]
    print_table([f"clips that alarm, of {len(normal)}: normal", "1.5 times as loud", "2", "3", "abnormal"], [counts])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, windows, device, updates, speeds, sound)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # Many sets are too small to promise 1%, and say so.
        parts[options.part](options.folder, range(options.seeds))
