"""Wake words through the exported C, beside microWakeWord: python -m benchmarks.wake WAKE TALK STREAMS [--chart FILE]

WAKE has a folder for each word, with its clips in train/. TALK has other sound in train/ and test/. STREAMS has
a folder for each word, with quiet.wav, noise.wav and room.wav, which hold one test clip in every 6 s.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import maximum_filter1d

from benchmarks.common import print_table
from elmedge_exporters.c.file import export_c
from elmedge_runtime.files.opening import load_model
from elmedge_runtime.model.fusion import Fusion
from tests.cli.running import PROGRAM
from tests.devices.hearing import hear

RATE, SLOT = 16_000, 6 * 16_000
CONDITIONS = ("quiet", "noise", "room")
PEER_WORD = "alexa"
BUDGETS = {
    "default": (),
    "small": ("--max-flash", "32KB", "--max-ram", "12KB"),
    "three members": ("--max-instructions", "2600000"),
}
LISTEN = """
#include <stdio.h>
#include "wake.h"

int main(void)
{
    static wake_listener listener;
    int16_t block[WAKE_STRIDE];
    size_t count, before = 0;
    wake_listener_init(&listener);
    for (; (count = fread(block, 2, WAKE_STRIDE, stdin)) > 0; before += count) {
        for (size_t taken = 0; taken < count;) {
            int due;
            float probabilities[WAKE_N_CLASSES];
            taken += wake_add_block(&listener.stream, block + taken, count - taken, &due);
            if (due && wake_predict(&listener.stream, probabilities) >= 0) {
                const double answer[] = {
                    before + taken, probabilities[WAKE_CLASS_WAKE], wake_listen_window(&listener, NULL) >= 0};
                fwrite(answer, sizeof answer, 1, stdout);
            }
        }
    }
    return 0;
}
"""


def samples_of(path):
    return soundfile.read(path, dtype="int16")[0]


def command(*arguments):
    """What it prints, its CPU seconds and its peak gigabytes."""
    with tempfile.TemporaryFile() as printed:
        process = subprocess.Popen([*PROGRAM, *map(str, arguments)], stdout=printed, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, arguments
        printed.seek(0)
        return printed.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def in_c(model, folder):
    """A function from samples to answers [n, 3]: the sample at which each came, its score, and whether it fired."""
    export_c(model, folder / "wake.c", input_type="int16")
    (folder / "listen.c").write_text(LISTEN)
    subprocess.run(["gcc", "-O2", "-march=native", "wake.c", "listen.c", "-lm", "-o", "listen"], cwd=folder, check=True)

    def answers(samples):
        done = subprocess.run([folder / "listen"], input=samples.tobytes(), capture_output=True, check=True)
        return np.frombuffer(done.stdout).reshape(-1, 3)

    return answers


def peer_answers(samples):
    """The same for microWakeWord. It fires on passing its own threshold, at most once in two seconds."""
    from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

    peer, frontend, answers, last = MicroWakeWord.from_builtin(Model.ALEXA), MicroWakeWordFeatures(), [], -RATE * 2
    for end in range(1_600, len(samples) + 1, 1_600):
        for features in frontend.process_streaming(samples[end - 1_600 : end].tobytes()):
            if (score := peer.process_streaming_prob(features)) is not None:
                fires = score > peer.probability_cutoff and end >= last + 2 * RATE
                answers.append((end, score, fires))
                last = end if fires else last
    return np.array(answers, float)


def in_slots(answers, samples):
    """Each slot's highest score, and whether it has an event."""
    slots = np.zeros((len(samples) // SLOT, 2))
    np.maximum.at(slots, (answers[:, 0].astype(int) - 1) // SLOT, answers[:, 1:])
    return slots.T


def measure(listen, word, args):
    """Figures at its own threshold; and the false events an hour and the misses at each of the highest peaks."""
    peaks, false, hours = [], 0, 0
    for path in sorted((args.talk / "test").iterdir()):
        ends, scores, fired = listen(samples := samples_of(path)).T
        is_peak = scores == maximum_filter1d(scores, round(4 * RATE / np.mean(np.diff(ends))))
        peaks += scores[is_peak][np.diff(ends[is_peak], prepend=-np.inf) > 2 * RATE].tolist()
        false, hours = false + fired.sum(), hours + len(samples) / RATE / 3600

    def play(name, condition):
        return in_slots(listen(samples := samples_of(args.streams / name / f"{condition}.wav")), samples)

    scores, found = np.array([play(word, condition) for condition in CONDITIONS]).transpose(1, 0, 2)
    others = np.concatenate([play(other.name, "quiet")[1] for other in args.streams.iterdir() if other.name != word])
    missed = 100 * np.mean(scores[..., None] <= np.sort(peaks)[:-150:-1], axis=1)
    figures = {"false an hour": false / hours, **dict(zip(CONDITIONS, 100 * (1 - found.mean(axis=1)), strict=True))}
    figures |= {"other words": 100 * others.mean()}
    figures |= {f"{name} at 1": misses[int(hours)] for name, misses in zip(CONDITIONS, missed, strict=True)}
    return figures, (np.arange(missed.shape[1]) / hours, missed)


def train(word, budget, args, folder):
    for name, source in (("wake", args.wake / word / "train"), ("other", args.talk / "train")):
        (folder / "clips" / name).mkdir(parents=True)
        for file in source.iterdir():
            (folder / "clips" / name / file.name).symlink_to(file.resolve())
    options = "--label-from", "folder", "--background", "other", "--group-from", "^[^_]+", "--seed", args.seed
    printed, seconds, gigabytes = command(
        "train", folder / "clips", *options, *budget, "-o", folder / "wake.elm", "--json"
    )
    model, stated = load_model(folder / "wake.elm"), json.loads(printed)
    held = model.training["validation"]
    costs = {"held out: quiet": 100 * (1 - held["score"]), "held out: noise": 100 * held["words"]["missed_in_noise"]}
    return model, costs | {"training CPU s": seconds, "GB": gigabytes, "RAM KB": stated["ram_bytes"] / 1024}


def on_device(model, folder, samples):
    heard = hear(folder / "wake.c", model.schema, samples[: 3 * RATE])
    each_second = heard.run.instructions.max() * RATE / model.schema.window.stride
    return {"million instructions a second": each_second / 1e6, "flash KB": heard.flash / 1024}


def an_hour(model_path, args, folder):
    samples = np.concatenate([samples_of(path) for path in sorted((args.talk / "test").iterdir())[:8]])[: 3600 * RATE]
    soundfile.write(folder / "hour.wav", samples, RATE)
    ours, start = command("predict", model_path, folder / "hour.wav", "--events")[1], time.process_time()
    peer_answers(samples)
    print(f"An hour takes `predict --events` {ours:.1f} CPU s, and the peer {time.process_time() - start:.1f}.\n")


def draw(curves, path):
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "wake", "font.size": 9}
    figure, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
    for i, (ax, title) in enumerate(zip(axes, ("in quiet", "in noise", "across a room"), strict=True)):
        for name, (rates, missed) in curves.items():
            style = {"color": "black", "linestyle": "--"} if name.startswith("micro") else {}
            ax.step(rates[1:], missed[i, 1:], where="post", label=name, **style)
        ax.set(title=title, xscale="log", xlabel="false events an hour", xlim=(0.14, 20), ylim=(0, 70))
        ax.set_xticks([0.2, 1, 5, 20], ["0.2", "1", "5", "20"])
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("words missed, %")
    axes[0].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("wake", "talk", "streams"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--words", nargs="+")
    parser.add_argument("--budgets", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chart", type=Path)
    args, runs, curves = parser.parse_args(), {}, {}
    words = args.words or sorted(path.name for path in args.streams.iterdir())
    for budget, word in ((budget, word) for budget in args.budgets for word in words):
        with tempfile.TemporaryDirectory() as scratch:
            model, costs = train(word, BUDGETS[budget], args, folder := Path(scratch))
            figures, curve = measure(in_c(model, folder), word, args)
            sample = samples_of(args.streams / word / "quiet.wav")
            runs[f"{word}, {budget}"] = figures | costs | on_device(model, folder, sample)
            if len(model.members) > 1:
                best = model.members[np.argmax(model.fusion.densities)]
                alone = replace(model, members=(best,), fusion=Fusion())
                runs[f"{word}, the best member"] = measure(in_c(alone, folder), word, args)[0]
            if budget == "default":
                curves[word] = curve
            if (budget, word) == ("default", PEER_WORD):
                runs["microWakeWord"], curves[f"microWakeWord, {word}"] = measure(peer_answers, word, args)
                an_hour(folder / "wake.elm", args, folder)
        print(word, budget, runs[f"{word}, {budget}"], file=sys.stderr, flush=True)
    columns = list(next(iter(runs.values())))
    print_table(
        ["", *columns],
        [[name, *(f"{run[key]:.1f}" if key in run else "" for key in columns)] for name, run in runs.items()],
    )
    if args.chart:
        draw(curves, args.chart)


if __name__ == "__main__":
    main()
