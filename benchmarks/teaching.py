"""Teaching through the C, and the unknown guard: python -m benchmarks.teaching SHARED_FOLDER [PART...] [--seeds N]

SHARED_FOLDER has windows/, logs/, sounds/ and takes/.
"""

import argparse
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid

from benchmarks.common import print_table
from benchmarks.sound import training_rows
from elmedge import ELMWindowClassifier
from elmedge.data.formats.finding import data_files
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import LABEL, with_labels
from elmedge.data.loading import bind_table, load_dataset
from elmedge.dataset import Dataset
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.lowering import lower_for_c
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from tests.devices.cortex_m import Subject
from tests.teaching.device import Device
from tests.teaching.motions import motions

WAYS = ["taught", "solved again", "nearest means"]
_SUBJECT = """
#include "wand.c"
static wand_state state;
int subject(const float *features, float *results) { if (!state.stamp) wand_init(&state); (void)results; return CALL; }
"""


def three_ways(model: Model, train, lessons, test: np.ndarray) -> list[np.ndarray]:
    """Each way's class indices for the test windows. `train` and `lessons` are windows with their class indices."""
    with tempfile.TemporaryDirectory() as folder:
        device = Device(model, Path(folder))
        for window, index in zip(*lessons, strict=True):
            assert device.teach(window[None], index) == 0
        taught = device.answer(test)[0]
    hidden, new, asked = (
        np.hstack([member.layer(model.front(windows)) for member in model.members])
        for windows in (train[0], lessons[0], test)
    )
    hidden, classes = np.vstack([hidden, new]), np.append(train[1], lessons[1])
    # The lessons of each class count as much as a trained class does.
    weight = len(train[1]) / model.schema.n_outputs / np.bincount(lessons[1])[lessons[1]]
    ridge = Ridge(sum(member["ridge"] for member in model.training["members"]))
    weights = np.append(np.ones(len(train[1])), weight)
    solved = ridge.fit(hidden, np.eye(classes.max() + 1)[classes], weights).predict(asked).argmax(axis=1)
    return [taught, solved, NearestCentroid().fit(hidden, classes).predict(asked)]


def some_of_each(classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.permutation(np.flatnonzero(classes == index))[:count] for index in np.unique(classes)])


def without_class(rows: Dataset, index: int) -> Dataset:
    kept, classes = rows.take(rows.targets != index), rows.schema.classes
    schema = replace(rows.schema, classes=classes[:index] + classes[index + 1 :])
    return replace(kept, schema=schema, targets=kept.targets - (kept.targets > index))


def new_class(model: Model, train, examples: np.ndarray, test: np.ndarray, truth: np.ndarray, seed: int) -> list[float]:
    """The new class's recall and then the old ones' accuracy, each way. In `truth` the new class is the last."""
    last, five = model.schema.n_outputs, np.random.default_rng(seed).permutation(len(examples))[:5]
    answers = three_ways(model, train, (examples[five], np.full(len(five), last)), test)
    return [100 * np.mean((named == truth)[rows]) for rows in (truth == last, truth < last) for named in answers]


def classes(shared: Path, seeds: range) -> None:
    table = {}
    for path in sorted((shared / "windows").glob("*.npz")):
        data, runs = np.load(path), []
        x, y, test, truth = (data[name] for name in ("X_train", "y_train", "X_test", "y_test"))
        for label, seed in ((label, seed) for label in np.unique(y) for seed in seeds if len(np.unique(y)) > 2):
            fitted = ELMWindowClassifier(teachable=1, random_state=seed).fit(x[y != label], y[y != label])
            train = x[y != label], np.searchsorted(fitted.classes_, y[y != label])
            codes = np.where(truth == label, len(fitted.classes_), np.searchsorted(fitted.classes_, truth))
            runs.append(new_class(fitted.model_, train, x[y == label], test, codes, seed))
        if runs:
            untaught = [
                [
                    100 * ELMWindowClassifier(teachable=room, random_state=seed).fit(x, y).score(test, truth)
                    for seed in seeds
                ]
                for room in (1, None)
            ]
            table[path.stem] = [*np.mean(runs, axis=0), *np.mean(untaught, axis=1)]
    table["mean"] = np.mean(list(table.values()), axis=0)
    header = ["set", *(f"{which}: {way}" for which in ("new", "old") for way in WAYS), "untaught", "not teachable"]
    print_table(header, [[name, *(f"{value:.1f}" for value in row)] for name, row in table.items()])


def people(shared: Path, seeds: range) -> None:
    def read(part: str) -> Dataset:
        with open_table([str(shared / "logs" / f"emg-{part}.csv.gz")], ReadOptions()) as table:
            return load_dataset(table, Roles(("gesture",), window=32, stride=8, series="subject"))[0]

    first, second, runs = read("train"), read("test"), []
    for person, seed in ((person, seed) for person in np.unique(first.groups) for seed in seeds):
        others, theirs = first.take(first.groups != person), first.take(first.groups == person)
        model, test = fit_model(others, Recipe(teachable=0, seed=seed)), second.take(second.groups == person)
        lessons = theirs.take(some_of_each(theirs.targets, 30, seed))
        pairs = ((rows.features, rows.targets) for rows in (others, lessons))
        answers = [model(test.features).argmax(axis=1), *three_ways(model, *pairs, test.features)]
        runs.append([100 * np.mean(named == test.targets) for named in answers])
    print_table(["emg", "untaught", *WAYS], [["a new person", *(f"{value:.1f}" for value in np.mean(runs, axis=0))]])


def speakers(shared: Path, seeds: range) -> None:
    """A clip's first window stands for it. A speaker's other clips are scored."""
    train = training_rows([str(shared / "sounds" / "digits" / "train")])
    voices, words = [], []
    for seed in seeds:
        model = fit_model(train, Recipe(teachable=0, seed=seed))
        clips = _first_windows(shared / "sounds" / "digits" / "test", model)
        for speaker in np.unique(clips.groups):
            theirs = clips.take(clips.groups == speaker)
            five = np.isin(np.arange(len(theirs)), some_of_each(theirs.targets, 5, seed))
            pairs = ((rows.features, rows.targets) for rows in (train, theirs.take(five)))
            rest = theirs.take(~five)
            answers = [model(rest.features).argmax(axis=1), *three_ways(model, *pairs, rest.features)]
            voices.append([100 * np.mean(named != rest.targets) for named in answers])
        word = 3 * seed % 10
        others = without_class(train, word)
        model, truth = fit_model(others, Recipe(teachable=1, seed=seed)), clips.targets
        codes = np.where(truth == word, 9, truth - (truth > word))
        examples = train.features[train.targets == word]
        words.append(new_class(model, (others.features, others.targets), examples, clips.features, codes, seed))
    errors = ["a new speaker's errors, %", *(f"{value:.1f}" for value in np.mean(voices, axis=0))]
    print_table(["digits", "untaught", *WAYS], [errors])
    header = [f"{which}: {way}" for which in ("new word", "old") for way in WAYS]
    print_table(header, [[f"{value:.1f}" for value in np.mean(words, axis=0)]])


def _first_windows(folder: Path, model: Model) -> Dataset:
    """Of each clip, with its speaker as its group."""
    files = data_files(str(folder))
    with open_table(files, ReadOptions(label_from="folder")) as table:
        pieces = [rows for rows, _ in bind_table(with_labels(table, LABEL), model.schema).pieces()]
    windows, targets, clips = (
        np.concatenate([getattr(rows, name) for rows in pieces]) for name in ("features", "targets", "groups")
    )
    firsts = np.unique(clips, return_index=True)[1]
    speakers = np.unique([Path(file).name.partition("_")[0] for file in files], return_inverse=True)[1]
    return Dataset(model.schema, windows[firsts], targets[firsts], groups=speakers)


def costs(shared: Path, seeds: range) -> None:
    """Ten classes: the five made-up motions in two grips."""
    kinds = [(name, grip) for name in ("circle", "shake", "wave", "tap", "twist") for grip in (0.0, 0.8)]
    x = np.concatenate([motions(name, 40, 0, grip) for name, grip in kinds])
    fitted, rows = ELMWindowClassifier(teachable=2).fit(x, np.repeat(np.arange(10), 40)), []
    calls = {"predict": "features, results", "classify": "&state, features, results", "teach": "&state, features, 10"}
    with tempfile.TemporaryDirectory() as name:
        state, source = len(Device(fitted, Path(name)).state), Path(name) / "subject.c"
        for function, arguments in calls.items():
            source.write_text(_SUBJECT.replace("CALL", f"wand_{function}({arguments})"))
            run = Subject(source).run(x[::40].reshape(10, -1).astype(np.float32), 12)
            assert (run.statuses >= 0).all()
            rows.append([function, f"{run.instructions[1:].max():,.0f}", run.stack, f"{state:,}"])
    print_table(["Cortex-M4F, 10 classes and 2 spare", "most instructions", "stack, B", "state, B"], rows)


def guard_share(model: Model) -> float:
    """What the guard adds to the estimate of the instructions, in percent."""
    k = model.schema.n_outputs
    members = tuple(Member(member.layer, Linear.of(member.readout.solution[:, :k])) for member in model.members)
    bare = replace(model, members=members, novelty=None)
    guarded, plain = (CCost(lower_for_c(variant))(variant.members).instructions for variant in (model, bare))
    return 100 * (guarded / plain - 1)


def unknown(shared: Path, seeds: range) -> None:
    def read(part: str) -> Dataset:
        with open_table(
            [str(shared / "takes" / "xiao-export.zip")], ReadOptions(label_from="file", part=part)
        ) as table:
            return load_dataset(with_labels(table, LABEL), Roles((LABEL,), window=208))[0]

    train, test, table = read("training"), read("testing"), {}
    for index, label in enumerate(train.schema.classes):
        runs = []
        for seed in seeds:
            model = fit_model(without_class(train, index), Recipe(seed=seed))
            flagged, left_out = model.answers(test.features).novelty > 1, test.targets == index
            runs.append([100 * flagged[left_out].mean(), 100 * flagged[~left_out].mean(), guard_share(model)])
        table[label] = np.mean(runs, axis=0)
    table["mean"] = np.mean(list(table.values()), axis=0)
    header = ["left out", "its windows unknown, %", "the trained motions', %", "more instructions, %"]
    print_table(header, [[name, *(f"{value:.1f}" for value in row)] for name, row in table.items()])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classes, people, speakers, costs, unknown)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        for name in options.parts:
            parts[name](options.shared, range(options.seeds))
