"""Teaching, and the unknown guard: python -m benchmarks.teaching SHARED_FOLDER [PART...] [--seeds N]

SHARED_FOLDER has windows/, logs/ and sounds/. `streams`, `words` and `costs` run the exported C.
"""

import argparse
import contextlib
import io
import itertools
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid

from benchmarks.common import print_table
from benchmarks.sound import training_rows
from elmedge import ELMWindowClassifier
from elmedge.cli import main
from elmedge.data.formats.finding import data_files
from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.labels import LABEL, with_labels
from elmedge.data.loading import bind_table, load_dataset
from elmedge.dataset import Dataset
from elmedge.events.recordings import REST, Runs
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge_exporters.c.cost import CCost
from elmedge_exporters.lowering import lower_for_c
from elmedge_runtime import Predictor
from elmedge_runtime.input.cutting import padded
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.model import Member, Model
from elmedge_runtime.model.teaching import Lessons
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
    state = Lessons.blank(model.teaching)
    for embedding, index in zip(model.answers(lessons[0]).embedding, lessons[1], strict=True):
        state = state.taught(embedding, index)
    taught = state(model.answers(test)).outputs.argmax(axis=1)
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
    """Each class of each set is left out of training in turn."""
    table = {}
    for path in sorted((shared / "windows").glob("*.npz")):
        data, runs = np.load(path), []
        x, y, test, truth = (data[name] for name in ("X_train", "y_train", "X_test", "y_test"))
        for label, seed in ((label, seed) for label in np.unique(y) for seed in seeds if len(np.unique(y)) > 2):
            model = ELMWindowClassifier(random_state=seed).fit(x[y != label], y[y != label]).model_
            flagged, left_out = model.answers(test).novelty > 1, truth == label
            runs.append([100 * flagged[left_out].mean(), 100 * flagged[~left_out].mean(), guard_share(model)])
        if runs:
            table[path.stem] = np.mean(runs, axis=0)
    table["mean"] = np.mean(list(table.values()), axis=0)
    header = ["set", "the left-out class unknown, %", "the trained classes', %", "more instructions, %"]
    print_table(header, [[name, *(f"{value:.1f}" for value in row)] for name, row in table.items()])


def trained(arguments: list[str], folder: Path, seed: int, input_type: str = "float") -> tuple[Model, Device]:
    path = str(folder / "m.elm")
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main(["train", *arguments, "--teachable", "1", "--seed", str(seed), "-o", path], standalone_mode=False)
    model = Predictor(path).model
    return model, Device(model, folder, "-O2", input_type=input_type)


def heard(device: Device, samples: np.ndarray, runs: Runs, length: int) -> np.ndarray:
    """For each run, whether the C gave each class [runs, classes] from a quarter window into it to a window after."""
    codes, rows = device.events(samples)
    during = (rows >= runs.starts[:, None] + length // 4) & (rows < runs.stops[:, None] + length)
    return during @ (codes[:, None] == np.arange(runs.codes.max() + 1))


def streams(shared: Path, seeds: range) -> None:
    """Trained on the first 65% of one arm, without a gesture. The other person then teaches five of it, or of each."""
    arms, rows = [pd.read_csv(shared / "logs" / f"arm-{person}.csv.gz") for person in (1, 2)], []
    for (person, new), seed in itertools.product([(0, "smash"), (1, "smash"), (0, "water"), (1, "chop")], seeds):
        with tempfile.TemporaryDirectory() as name:
            first = arms[person][: int(0.65 * len(arms[person]))]
            first.assign(gesture=first.gesture.mask(first.gesture == new)).to_csv(f"{name}/arm.csv", index=False)
            options = f"{name}/arm.csv --target gesture --window 96 --stride 24 --background idle"
            model, device = trained(options.split(), Path(name), seed)
        labels, other = [*model.schema.classes, new], arms[1 - person]
        samples, codes = other.iloc[:, :5].to_numpy(np.float32), other.gesture.map(labels.index).to_numpy()
        runs, k = Runs.of(codes, np.zeros(1, int)), len(labels) - 1
        gestures = [code for code, label in enumerate(labels) if label != "idle"]
        lessons = {code: np.flatnonzero(runs.codes == code)[:5] for code in gestures}
        start = runs.stops[max(taught[-1] for taught in lessons.values())]
        later, recalls = Runs.of(codes[start:], np.zeros(1, int)), []
        for taught in ([], [k], gestures):
            device.init()
            for run in (run for code in taught for run in lessons[code]):
                middle = (runs.starts[run] + runs.stops[run]) // 2
                device.teach_samples(samples[max(0, middle - 72) : middle + 72], runs.codes[run])
            found = heard(device, samples[start:], later, 96)[np.arange(len(later.codes)), later.codes]
            recalls.append(np.array([100 * found[later.codes == code].mean() for code in gestures]))
        worst = (recalls[1] - recalls[0])[:-1].argmin()
        figures = [recalls[0][:-1].mean(), recalls[1][-1], recalls[1][:-1].mean(), recalls[2].mean()]
        loser = f"{labels[gestures[worst]]}, {recalls[0][worst]:.0f} to {recalls[1][worst]:.0f}"
        rows.append([f"arm-{2 - person}, {new}", *(f"{value:.0f}" for value in figures), loser])
    header = ["taught", "untaught", "the new one", "the others then", "all, when all are taught", "the most harmed"]
    print_table(header, rows)


def words(shared: Path, seeds: range) -> None:
    """A word is left out of training and taught from five clips, in six draws. Other speakers then say every word."""
    folder, rng, rows = shared / "sounds" / "keywords", np.random.default_rng(0), []
    names = sorted(path.name for path in (folder / "train").iterdir())

    def clips(part: str, word: str, count: int) -> list[np.ndarray]:
        files = rng.permutation(sorted((folder / part / word).iterdir()))[:count]
        return [padded(soundfile.read(file, dtype="int16", always_2d=True)[0], 16_000) for file in files]

    cases = [(new, [name for name in names if name != new]) for new in ("stop", "left", "no")]
    for (new, known), seed in itertools.product([*cases, ("stop", ["other", "silence", "yes"])], seeds):
        with tempfile.TemporaryDirectory() as name:
            options = ["--label-from", "folder", "--background", "other", "--background", "silence"]
            model, device = trained(
                [*(str(folder / "train" / word) for word in known), *options], Path(name), seed, "int16"
            )
        labels, k = [*model.schema.classes, new], len(known)
        said = [
            (clip, code)
            for code, word in enumerate(labels)
            for clip in clips("test", word, 400 // (k + 3) * (1 + 2 * (code == k)))
        ]
        parts = [
            part
            for clip, code in (said[place] for place in rng.permutation(len(said)))
            for part in ((np.zeros((rng.integers(16_000, 20_000), 1)), REST), (clip, code))
        ]
        samples = np.vstack([part for part, _ in parts])
        samples = (samples + rng.normal(0, 30, samples.shape)).clip(-32768, 32767).astype(np.int16)
        runs = Runs.of(np.concatenate([np.full(len(part), code) for part, code in parts]), np.zeros(1, int))
        is_word, draws = runs.among(~np.append(model.schema.marked(["other", "silence"]), True)), []
        for _ in range(6):
            device.init()
            assert sum(device.teach_samples(clip.astype(np.int16), k) for clip in clips("train", new, 5)) == 5
            given = heard(device, samples, runs, 16_000)
            others = (runs.codes >= 0) & (runs.codes < k) & (runs.codes != labels.index("silence"))
            shares = given[runs.codes == k, k], given[others, k], given[is_word, k], given[is_word, runs.codes[is_word]]
            draws.append([100 * share.mean() for share in shares])
        rows.append([f"{new}, beside {k} classes", *(f"{value:.1f}" for value in np.mean(draws, axis=0))])
    print_table(["taught", "found, %", "fires on other words", "on trained words", "trained words found"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classes, people, speakers, costs, unknown, streams, words)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        for name in options.parts:
            parts[name](options.shared, range(options.seeds))
