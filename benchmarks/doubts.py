"""The takes that `train` doubts, on clean data and with 3% misfiled: python -m benchmarks.doubts SET...

A SET is an .npz of windows, a folder with a CSV of takes for each class, or a folder with a folder of clips for each.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from tests.cli.running import run

_MISFILED, _MOST_WINDOWS = 0.03, 300


def read_takes(path: Path) -> tuple[list[str] | list[Path], list[str], str]:
    """Each take as the text of a CSV or as a sound file, their labels, and the options that train needs."""
    if path.suffix == ".npz":
        data = np.load(path)
        windows, labels = (np.concatenate([data[f"{x}_train"], data[f"{x}_test"]])[:_MOST_WINDOWS] for x in "Xy")
        header = ",".join(f"c{channel}" for channel in range(windows.shape[1]))
        takes = ["\n".join([header, *(",".join(map(str, row)) for row in window.T)]) for window in windows]
        return takes, [f"class{label}" for label in labels], f"--window {windows.shape[2]} --stride {windows.shape[2]}"
    if files := sorted(path.glob("*.csv")):
        takes, labels = [], []
        for file in files:
            header, _, body = file.read_text().partition("\n")
            parts = [f"{header}\n{part.strip()}" for part in body.split("\n\n") if part.strip()]
            takes, labels = takes + parts, labels + [file.stem] * len(parts)
        return takes, labels, "--window auto"
    clips = sorted(path.glob("*/*"))
    return clips, [clip.parent.name for clip in clips], ""


def doubted(takes: list[str] | list[Path], labels: list[str], options: str) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        for number, (take, label) in enumerate(zip(takes, labels, strict=True)):
            file = Path(folder, "takes", label, str(number))
            file.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(take, Path):
                file.with_suffix(take.suffix).write_bytes(take.read_bytes())
            else:
                file.with_suffix(".csv").write_text(take + "\n")
        trained = run(f"train {folder}/takes --label-from folder {options} --json -o {folder}/m.elm")
    return [int(Path(take["file"]).stem) for take in json.loads(trained.stdout)["doubtful"]]


def measure(path: Path) -> list[object]:
    takes, labels, options = read_takes(path)
    rng, wrong = np.random.default_rng(0), list(labels)
    misfiled = rng.choice(len(takes), round(_MISFILED * len(takes)), replace=False)
    for take in misfiled:
        wrong[take] = rng.choice(sorted(set(labels) - {labels[take]}))
    clean, spoilt = doubted(takes, labels, options), doubted(takes, wrong, options)
    found = [len(set(misfiled) & set(first)) for first in (spoilt, spoilt[: 2 * len(misfiled)])]
    return [path.stem, len(takes), f"{100 * len(clean) / len(takes):.1f}", len(misfiled), len(spoilt), *found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    header = ["set", "takes", "doubted when clean, %", "misfiled", "doubted", "misfiled of those", "of the first 6%"]
    print_table(header, [measure(path) for path in parser.parse_args().sets])
