"""Events from the command line: python -m benchmarks.events postures|nano|skab|cost DATA

DATA is the folder that holds postures-train.csv.gz, or the folder nano or skab; cost takes nano.
Events are scored here from what
`predict` writes, apart from `evaluate`. Beside them stands a plain vote: an event wherever two of three answers in a
row agree on another class than before.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from elmedge_exporters.c.file import export_c
from elmedge_runtime import Predictor
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member
from tests.devices.cortex_m import Subject

_ACTIVITIES = ("WALKING", "WALKING_UPSTAIRS", "WALKING_DOWNSTAIRS", "SITTING", "STANDING", "LAYING")
_POSTURES_WINDOW, _TAKE_ROWS, _SKAB_HEALTHY_ROWS = 200, 119, 400
_SUBJECT = """
#include <string.h>
#include "m.c"
static m_listener listener;
static int calls;
int subject(const float *features, float *results)
{
    if (calls++ % 2) return CALL;
    m_listener_init(&listener);
    memcpy(listener.stream.ring, features, sizeof listener.stream.ring);
    return 0;
}
"""
_PROGRAM = """
import contextlib, io, json, sys
from elmedge.cli import main
for sys.argv[1:] in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, sys.argv
"""


def run(commands: list[list[object]]) -> None:
    text = pd.Series([list(map(str, command)) for command in commands]).to_json(orient="values")
    done = subprocess.run([sys.executable, "-P", "-c", _PROGRAM], input=text, text=True, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr)


def voted(answers: pd.DataFrame, background: tuple[str, ...], length: int) -> pd.DataFrame:
    events, state, labels = [], None, answers.prediction.tolist()
    for place, row in enumerate(answers["row"] if "row" in answers else answers.index + 1):
        label, votes = Counter(labels[max(0, place - 2) : place + 1]).most_common(1)[0]
        if votes >= 2 and label != state:
            state = label
            if label not in background:
                events.append((row - length + 1, row, label))
    return pd.DataFrame(events, columns=["start", "end", "event"])


def both_ways(
    folder: Path, jobs: list[tuple[list[object], Path]], background: tuple[str, ...], length: int
) -> dict[str, list[pd.DataFrame]]:
    """The events of each job, which is the arguments of `train` and a file to predict: the model's, and the vote's."""
    named = [word for label in background if label != "normal" for word in ("--background", label)]
    commands = list[list[object]]()
    for i, (training, test) in enumerate(jobs):
        commands += [
            ["train", *training, *named, "-o", model := folder / f"{i}.elm"],
            ["predict", model, test, "--events", "-o", folder / f"{i}.csv"],
            ["predict", model, test, "-o", folder / f"{i}.answers.csv"],
        ]
    run(commands)
    return {
        "events": [pd.read_csv(folder / f"{i}.csv") for i in range(len(jobs))],
        "2-of-3 vote": [voted(pd.read_csv(folder / f"{i}.answers.csv"), background, length) for i in range(len(jobs))],
    }


def postures(data: Path, folder: Path) -> None:
    test = data / "postures-test.csv.gz"
    options = [
        "--target",
        "activity",
        "--window",
        _POSTURES_WINDOW,
        "--stride",
        25,
        "--series",
        "exp",
        "--group",
        "subject",
    ]
    found = both_ways(folder, [([data / "postures-train.csv.gz", *options], test)], _ACTIVITIES, _POSTURES_WINDOW)
    labels = pd.read_csv(test).activity.fillna("")
    runs = labels.reset_index().groupby(labels.ne(labels.shift()).cumsum())
    truth = [(rows.activity.iloc[0], rows["index"].min() + 1, rows["index"].max() + 1) for _, rows in runs]
    truth = [run for run in truth if "_TO_" in run[0]]
    table = []
    for way, (events,) in found.items():
        delays, false, unlabelled = {}, 0, 0
        for start, end, label in events[["start", "end", "event"]].itertuples(index=False):
            during = [run for run in truth if run[1] <= end <= run[2] + _POSTURES_WINDOW]
            if right := [run for run in during if run[0] == label and run not in delays]:
                delays[right[0]] = end - right[0][2]
            elif during or (labels[start - 1 : end] != "").mean() > 0.5:
                false += 1
            else:
                unlabelled += 1
        f1, delay = 200 * len(delays) / (len(delays) + len(truth) + false), np.median(list(delays.values()))
        table.append((way, f"{len(delays)} of {len(truth)}", false, unlabelled, f"{f1:.1f}", f"{delay:.0f}"))
    print_table(("postures", "found", "false", "in unlabelled stretches", "F1", "rows after the end"), table)


def idle_rows(count: int, level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A hand at rest: gravity that wanders a little, and a gyroscope's tremor."""
    wander = np.cumsum(rng.normal(0, [0.002] * 3 + [0.1] * 3, (count, 6)), axis=0)
    return np.r_[level, 0, 0, 0] + wander + rng.normal(0, [0.01] * 3 + [2] * 3, (count, 6))


def nano(data: Path, folder: Path, seed: int = 0) -> None:
    rng, learned, tested, columns = np.random.default_rng(seed), [], [], []
    for path in sorted(data.glob("*.csv")):
        rows = pd.read_csv(path)
        takes, columns = [(path.stem, take) for take in rows.to_numpy().reshape(-1, _TAKE_ROWS, 6)], list(rows.columns)
        learned, tested = learned + takes[: len(takes) * 7 // 10], tested + takes[len(takes) * 7 // 10 :]
    down = np.median([take[-1, :3] for _, take in learned], axis=0)

    def idle(count: int) -> np.ndarray:
        level = down / np.linalg.norm(down) + rng.normal(0, 0.15, 3)
        return idle_rows(count, level / np.linalg.norm(level), rng)

    def write(takes: list[tuple[str, np.ndarray]], name: str) -> Path:
        parts = [
            pd.DataFrame(take, columns=columns).assign(gesture=label, take=i) for i, (label, take) in enumerate(takes)
        ]
        pd.concat(parts).to_csv(folder / name, index=False)
        return folder / name

    stream = [idle(300)]
    order = rng.permutation(len(tested))
    for place in order:
        stream += [tested[place][1], idle(rng.integers(150, 400))]
    starts = np.cumsum(list(map(len, stream)))[:-1:2] + 1
    pd.DataFrame(np.vstack(stream), columns=columns).to_csv(folder / "stream.csv", index=False)
    options, table = ["--target", "gesture", "--series", "take", "--window", _TAKE_ROWS], []
    for title, takes, background in (
        ("takes and idle", learned + [("idle", idle(600)) for _ in range(6)], ("idle",)),
        ("takes alone", learned, ()),
    ):
        job = [write(takes, "train.csv"), *options], folder / "stream.csv"
        for way, (events,) in both_ways(folder, [job], background, _TAKE_ROWS).items():
            owners = np.searchsorted(starts, events.end, "right") - 1
            in_time = events.end.to_numpy() < starts[owners] + 2 * _TAKE_ROWS
            right = sum(
                events.event[owners == i].tolist() == [tested[place][0]] and in_time[owners == i].all()
                for i, place in enumerate(order)
            )
            table.append((title, way, f"{right} of {len(order)}", f"{100 * right / len(order):.1f}", len(events)))
    print_table(("nano, trained on", "by", "one event, and the right one", "%", "events in all"), table)


def skab(data: Path, folder: Path) -> None:
    healthy = next(data.glob("anomaly-free/*.gz"))
    jobs, faults, columns = [], [], pd.read_csv(healthy, sep=";").columns
    for i, path in enumerate([healthy, *sorted({*data.glob("*/*.gz")} - {healthy})]):
        log = pd.read_csv(path, sep=";")
        cut = _SKAB_HEALTHY_ROWS if i else len(log) * 3 // 5
        log[columns][:cut].to_csv(folder / f"train{i}.csv", index=False)
        log[columns][cut:].to_csv(folder / f"test{i}.csv", index=False)
        jobs.append(([folder / f"train{i}.csv", "--task", "anomaly"], folder / f"test{i}.csv"))
        faults.append(log.anomaly[cut:].to_numpy() > 0 if i else np.zeros(len(log) - cut, bool))
    table = []
    for way, found in both_ways(folder, jobs, ("normal",), 1).items():
        during = [faulty[events.end.to_numpy(int) - 1] for events, faulty in zip(found, faults, strict=True)]
        caught, runs = sum(alarms.any() for alarms in during[1:]), len(jobs) - 1
        table.append(
            (
                way,
                len(found[0]),
                f"{caught} of {runs}",
                sum(map(len, during[1:])),
                sum((~alarms).sum() for alarms in during[1:]),
            )
        )
    print_table(
        ("skab", "alarms in the later healthy log", "faults with an alarm", "alarms in those runs", "outside a fault"),
        table,
    )


def cost(data: Path, folder: Path) -> None:
    """On an emulated Cortex-M4F, for nano's takes alone, so that the test for stillness counts too."""
    takes = [str(path) for path in sorted(data.glob("*.csv"))]
    windows = pd.read_csv(takes[0]).to_numpy(np.float32).reshape(-1, _TAKE_ROWS, 6).transpose(0, 2, 1)[:8]
    table = []
    for title, budget in (("default", []), ("--max-instructions 100000", ["--max-instructions", 100_000])):
        run([["train", *takes, "--label-from", "file", "--window", _TAKE_ROWS, *budget, "-o", folder / "m.elm"]])
        model = Predictor(folder / "m.elm").model
        classes = model.schema.n_outputs
        members = tuple(
            Member(member.layer, Linear.of(member.readout.solution[:, :classes])) for member in model.members
        )
        counts = []
        for variant, call in (
            (replace(model, members=members, novelty=None), "m_predict(listener.stream.ring, results)"),
            (model, "m_listen_window(&listener, results)"),
        ):
            export_c(variant, folder / "m.c")
            (folder / "subject.c").write_text(_SUBJECT.replace("CALL", call))
            rows = np.repeat(windows.reshape(len(windows), -1), 2, axis=0)
            counts.append(Subject(folder / "subject.c").run(rows, classes).instructions[1::2].mean())
        table.append((title, f"{counts[0]:,.0f}", f"{counts[1]:,.0f}", f"{100 * (counts[1] / counts[0] - 1):.1f}"))
    print_table(("model", "instructions with neither", "with the unknown guard and events", "more, %"), table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["postures", "nano", "skab", "cost"])
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"postures": postures, "nano": nano, "skab": skab, "cost": cost}[args.name](args.data, Path(folder))


if __name__ == "__main__":
    main()
