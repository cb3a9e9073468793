"""Learning from sound, beside a DS-CNN: python -m benchmarks.sound SOUNDS_FOLDER [PART...]

SOUNDS_FOLDER has keywords/ and digits/, each with train/ and test/, and esc10/ with fold1/ to fold5/. A clip's folder
is its label, and its name up to the first underscore is its speaker or source.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import print_table
from benchmarks.signals import FUSIONS, fusions, timed, with_held_out
from elmedge.data.formats.finding import data_files
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import LABEL, with_labels
from elmedge.data.loading import bind_table, load_dataset
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.c.file import export_c
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.onnx.file import build_onnx
from elmedge_runtime.model.mel import mel_of
from tests.cli.running import PROGRAM
from tests.devices.hearing import hear

SPEAKER = "^[^_]+"
READING, ROLES = ReadOptions(label_from="folder"), Roles((LABEL,), group_from=re.compile(SPEAKER))
SMALL = "--max-flash", "32KB", "--max-ram", "16KB"
CONDITIONS = ["accuracy", "a tenth of the gain", "noise at 10 dB"]
STRICT_THRESHOLD = 0.8
NOISE_DB, QUIET_GAIN = 10, 0.1


def training_rows(folders):
    with open_table([file for folder in folders for file in data_files(folder)], READING) as table:
        return load_dataset(with_labels(table, LABEL), ROLES)[0]


class Clips:
    """A folder's windows as a model reads them, and the accuracy of outputs for those, clip by clip."""

    def __init__(self, folder, schema):
        with open_table(data_files(folder), READING) as table:
            pieces = [rows for rows, _ in bind_table(with_labels(table, LABEL), schema).pieces()]
        self.windows, targets, clips = (
            np.concatenate([getattr(rows, name) for rows in pieces]) for name in ("features", "targets", "groups")
        )
        self._firsts = np.unique(clips, return_index=True)[1]
        self.targets = targets[self._firsts]

    def accuracy(self, outputs):
        return 100 * np.mean(np.add.reduceat(outputs, self._firsts).argmax(axis=1) == self.targets)

    def accuracies(self, model):
        """As recorded; at a tenth of the gain, rounded to 16 bits again; and under white noise."""
        noise = np.random.default_rng(0).standard_normal(self.windows.shape, np.float32)
        noise *= self.windows.std(axis=2, keepdims=True) * 10 ** (-NOISE_DB / 20)
        quiet = np.rint(self.windows * (QUIET_GAIN * 32768)) / 32768
        return [self.accuracy(model(windows)) for windows in (self.windows, quiet, self.windows + noise)]


def splits(folder):
    """For each set, its pairs of training folders and a test folder."""
    folds = sorted((folder / "esc10").glob("fold*"))
    named = {name: [([folder / name / "train"], folder / name / "test")] for name in ("keywords", "digits")}
    return named | {"esc10": [([other for other in folds if other != fold], fold) for fold in folds]}


def accuracy(args):
    lines, fused = [], []
    for name in args.sets:
        ours, peers, by_fusion = [], [], []
        for train, test in splits(args.folder)[name]:
            rows, reading = timed(training_rows, train)
            clips = Clips(test, rows.schema)
            for seed in range(args.seeds):
                model, seconds, *held = with_held_out(lambda: fit_model(rows, Recipe(seed=seed)))  # noqa: B023
                ours.append([*clips.accuracies(model), reading + seconds, len(build_onnx(model)) / 1024])
                by_fusion.append(fusions(model, *held, clips.windows, clips.accuracy))
                print(
                    name, test.name, seed, np.round(ours[-1], 1), [len(m.layer) for m in model.members], file=sys.stderr
                )
            for seed in range(args.peer_seeds):
                from benchmarks.ds_cnn import DsCnn

                peer, seconds = timed(DsCnn(mel_of(rows.schema), seed).fit, rows.features, rows.targets)
                peers.append([*clips.accuracies(peer), reading + seconds])
                print(name, test.name, "DS-CNN", np.round(peers[-1], 1), file=sys.stderr)
        if ours:
            *means, _ = np.mean(ours, axis=0)
            lines.append([name, "elmedge", *(f"{x:.1f}" for x in means), f"{np.max(ours, axis=0)[-1]:.0f}"])
            fused.append([name, *(f"{x:.1f}" for x in np.mean(by_fusion, axis=0))])
        if peers:
            lines.append([name, "DS-CNN", *(f"{x:.1f}" for x in np.mean(peers, axis=0)), ""])
    print_table(["set", "", *CONDITIONS, "CPU s", "largest ONNX, KB"], lines)
    print_table(["set", *FUSIONS], fused)


def command(*arguments):
    """What a command prints with --json."""
    done = subprocess.run([*PROGRAM, *map(str, arguments), "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)


def listening(args, path, seed, *budget):
    """Train on keywords as the wake word's guide does, and give the figures of a stream joined from the test clips."""
    folder, labels = args.folder / "keywords", ("--label-from", "folder")
    background = "--background", "silence", "--background", "other"
    command(
        "train", folder / "train", *labels, "--group-from", SPEAKER, *background, *budget, "--seed", seed, "-o", path
    )
    events = command("evaluate", path, folder / "test", *labels, "--events")
    strict = next(entry for entry in events["thresholds"] if entry["threshold"] == STRICT_THRESHOLD)
    words, hours = events["found"] + events["missed"], events["rows"] / events["rate"] / 3600
    figures = {"F1": 100 * events["f1"]}
    for suffix, counts in (("", events), (f" at {STRICT_THRESHOLD}", strict)):
        figures |= {
            f"% found{suffix}": 100 * counts["found"] / words,
            f"false an hour{suffix}": counts["false"] / hours,
        }
    return figures


def print_seeds(runs):
    """With their mean. Each run is a dict of figures."""
    rows = [*enumerate(list(run.values()) for run in runs), ("mean", np.mean([list(run.values()) for run in runs], 0))]
    texts = ([name, *(f"{x:,.0f}" if x > 999 else f"{x:.3g}" for x in figures)] for name, figures in rows)
    print_table(["seed", *runs[0]], texts)


def stream(args):
    with tempfile.TemporaryDirectory() as scratch:
        print_seeds([listening(args, Path(scratch, "words.elm"), seed) for seed in range(args.seeds)])


def device(args):
    """Keywords in a small budget, on an emulated Cortex-M4F. Its answers are checked on a stream of test clips."""
    runs = []
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            events = listening(args, path := Path(scratch, "words.elm"), seed, *SMALL)
            model = elmedge.load(path).model_
            clips, window = Clips(args.folder / "keywords/test", model.schema), model.schema.window
            samples = np.rint(clips.windows[:: len(clips.windows) // 12].ravel() * 32768).astype(np.int16)
            export_c(model, source := Path(scratch, "words.c"))
            heard = hear(source, model.schema, samples)
        starts = window.stride * np.arange(len(heard.answers))
        expected = model(samples[starts[:, None, None] + np.arange(window.length)] / 32768)
        figures = dict(zip(CONDITIONS, clips.accuracies(model), strict=True)) | {
            "flash": heard.flash,
            "RAM stated": CCost(lower_for_c(model))(model.members).ram_bytes,
            "RAM of a stream": heard.stream_bytes + heard.run.stack,
            "instructions a second": heard.run.instructions.max() * window.rate / window.stride,
            "answers a second": window.rate / window.stride,
            "largest difference": np.abs(heard.answers - expected).max(),
        }
        runs.append(figures | events)
        print(runs[-1], file=sys.stderr)
    print_seeds(runs)


def memory(args):
    """Ten hours, as the training clips of keywords repeated, in one-minute files of a class each."""
    with tempfile.TemporaryDirectory() as scratch:
        labels = sorted((args.folder / "keywords/train").iterdir())
        for label in labels:
            clips = np.array([soundfile.read(file, dtype="int16")[0] for file in data_files(label)])
            Path(scratch, label.name).mkdir()
            for minute in range(600 // len(labels)):
                chosen = np.random.default_rng(minute).integers(len(clips), size=60)
                soundfile.write(Path(scratch, label.name, f"{minute}.wav"), clips[chosen].ravel(), 16_000)
        arguments = ["train", scratch, "--label-from", "folder", "--background", "silence", "-o", f"{scratch}/m.elm"]
        start = time.perf_counter()
        process = subprocess.Popen([*PROGRAM, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        windows = elmedge.load(f"{scratch}/m.elm").model_.training["rows"]
    figures = [f"{windows:,}", f"{usage.ru_maxrss / 2**20:.2f}", f"{usage.ru_utime + usage.ru_stime:.0f}"]
    print_table(
        ["windows in ten hours", "peak memory, GB", "CPU s", "s"], [[*figures, f"{time.perf_counter() - start:.0f}"]]
    )


PARTS = {"accuracy": accuracy, "stream": stream, "device": device, "memory": memory}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--sets", nargs="+", default=["keywords", "digits", "esc10"], help="for accuracy")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, default=3)
    args = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for part in args.parts or PARTS:
            PARTS[part](args)


if __name__ == "__main__":
    main()
