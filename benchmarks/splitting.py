"""Events that training finds, beside the same ones cut by hand: python -m benchmarks.splitting DATA [PART...]

DATA has sounds/keywords, takes/nano, sounds/esc10 and logs/postures-train.csv.gz. The parts are words, gestures and
states. Both models of a pair are scored on one stream, whose events are labelled by where the takes were put.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.common import print_table
from elmedge.examples.splitting import find_events
from tests.cli.running import run

WORDS, RATE, TO_A_FILE = ("yes", "no", "up", "down", "stop", "go"), 16_000, 10


def scored(folder, options, test, seeds):
    """The mean F1, and the last seed's counts."""
    f1s = []
    for seed in range(seeds):
        trained = json.loads(run(f"train {folder} {options} --seed {seed} -o {folder}.elm --json").stdout)
        result = json.loads(run(f"evaluate {folder}.elm {test} --events --json").stdout)
        f1s.append(100 * result["f1"])
    found = sum(trained.get("events_found", {}).values())
    counts = [result[key] for key in ("found", "missed", "false")]
    return [folder.name, found, trained["window"]["length"], f"{np.mean(f1s):.1f}", *counts]


def words(data, scratch, rng, seeds):
    def clips(part, word, count):
        paths = sorted((data / "sounds/keywords" / part / word).iterdir())
        return [soundfile.read(path)[0] for path in rng.permutation(paths)[:count]]

    def pause():
        return rng.normal(0, 0.002, rng.integers(RATE // 4, RATE))

    def write(name, samples):
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(scratch / name, samples, RATE)

    for word in (*WORDS, "silence"):
        for i, samples in enumerate(said := clips("train", word, 100)):
            write(f"cut/{word}/{i}.wav", samples)
            if word == "silence":
                write(f"joined/{word}/{i}.wav", samples)
            elif i % TO_A_FILE == 0:
                parts = [part for clip in said[i : i + TO_A_FILE] for part in (clip, pause())]
                write(f"joined/{word}/{i}.wav", np.concatenate([pause(), *parts]))
    tests = [(word, clip) for word in WORDS for clip in clips("test", word, 50)]
    parts, lines = [pause()], []
    for word, clip in (tests[i] for i in rng.permutation(len(tests))):
        start = sum(map(len, parts)) / RATE
        lines.append(f"{start:.4f}\t{start + len(clip) / RATE:.4f}\t{word}\n")
        parts += [clip, pause()]
    write("stream.wav", np.concatenate(parts))
    (scratch / "stream.txt").write_text("".join(lines))
    options = "--label-from folder --background silence"
    return [scored(scratch / name, options, scratch / "stream.wav", seeds) for name in ("cut", "joined")]


def gestures(data, scratch, rng, seeds):
    """A rest holds the pose that a take ended in, with a sensor's noise."""

    def rest(take):
        return take[-1] + rng.normal(0, [0.01, 0.01, 0.01, 1, 1, 1], (rng.integers(120, 300), 6))

    def write(name, takes, between=""):
        (scratch / name).parent.mkdir(exist_ok=True)
        texts = (pd.DataFrame(take).round(3).to_csv(index=False, header=False) for take in takes)
        (scratch / name).write_text(",".join(columns) + "\n" + between.join(texts))

    tests, rests = [], []
    for path in sorted((data / "takes/nano").glob("*.csv")):
        frame = pd.read_csv(path).dropna()
        columns, takes = list(frame.columns), frame.to_numpy().reshape(-1, 119, 6)
        takes, later = np.split(takes, [round(0.7 * len(takes))])
        write(f"cut/{path.name}", takes, "\n")
        write(f"joined/{path.name}", [rest(takes[0]), *(part for take in takes for part in (take, rest(take)))])
        tests, rests = tests + [(path.stem, take) for take in later], rests + [rest(take) for take in takes[:4]]
    for name in ("cut", "joined"):
        write(f"{name}/idle.csv", rests, "\n")
    parts = [pd.DataFrame(rest(tests[0][1]), columns=columns).assign(label="idle")]
    for label, take in (tests[i] for i in rng.permutation(len(tests))):
        parts += [
            pd.DataFrame(rows, columns=columns).assign(label=of) for rows, of in ((take, label), (rest(take), "idle"))
        ]
    pd.concat(parts).to_csv(scratch / "stream.csv", index=False)
    options = "--label-from file --background idle --window"
    cases = ("cut", 119), ("joined", 119), ("joined", "auto")
    return [scored(scratch / name, f"{options} {window}", scratch / "stream.csv", seeds) for name, window in cases]


def states(data):
    """How many recordings of each class seem to hold three or more events. A sound is played forwards and back."""
    repeating, recordings = Counter(), Counter()
    sounds = ((path.parent.name, soundfile.read(path)[0]) for path in sorted(data.glob("sounds/esc10/fold[345]/*/*")))
    signals = [(name, np.append(samples, samples[::-1])[:, None], RATE) for name, samples in sounds]
    log = pd.read_csv(data / "logs/postures-train.csv.gz")
    runs = log.assign(run=(log.activity != log.activity.shift()).cumsum()).dropna().groupby("run")
    signals += [(rows.activity.iloc[0], rows.iloc[:, :6].to_numpy(), 50) for _, rows in runs if len(rows) > 300]
    for name, samples, rate in signals:
        recordings[name] += 1
        repeating[name] += len(find_events(samples, rate)) > 2
    print_table(
        ["class", "recordings", "with events"], ([name, recordings[name], repeating[name]] for name in recordings)
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["words", "gestures", "states"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    for measure in (measure for measure in (words, gestures) if measure.__name__ in args.parts):
        with tempfile.TemporaryDirectory() as scratch:
            rows = measure(args.data, Path(scratch), np.random.default_rng(0), args.seeds)
        print_table([measure.__name__, "split into", "window", "F1", "found", "missed", "false"], rows)
    if "states" in args.parts:
        states(args.data)


if __name__ == "__main__":
    main()
