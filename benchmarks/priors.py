"""What each prior of elmedge/search/priors.py is worth: python -m benchmarks.priors WINDOWS... [--logs LOGS]

Each WINDOWS folder has .npz files, as benchmarks.signals reads them. To fit a prior again, give other values to try, as
in --set FILTERS_TRUST=10 FILTERS_TRUST=100, and judge them on sets that chose nothing. A figure is the change in
accuracy, in points, or the fall in RMSE, in percent.
"""

import argparse
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import elmedge
from benchmarks.common import print_table
from benchmarks.signals import LOGS, read_for_model, read_log, split_log
from elmedge.data.infer.roles import Roles
from elmedge.recipe import Recipe
from elmedge.search import priors
from elmedge.training import fit_model

BELIEFS = [name for name in vars(priors) if name.isupper() and not name.startswith(("PRICE", "RULES", "DENSE"))]
MORE_LOGS = {
    "arm-1.csv.gz": Roles(("gesture",), window=96, stride=24),
    "arm-2.csv.gz": Roles(("gesture",), window=96, stride=24),
    "skab/anomaly-free/anomaly-free.csv.gz": Roles(
        ("Temperature",), "regression", window=24, horizon=1, ignore=("datetime",)
    ),
}
"""No prior was chosen on these. The first 65% of each trains."""


def cut_windows(path):
    x_train, y_train, x_test, y_test = (np.load(path)[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    return lambda seed: 100 * elmedge.ELMWindowClassifier(random_state=seed).fit(x_train, y_train).score(x_test, y_test)


def sliding_windows(train, features, truth):
    def score(seed):
        outputs = fit_model(train, Recipe(seed=seed))(features)
        if train.schema.classes:
            return 100 * np.mean(outputs.argmax(axis=1) == truth)
        return -50 * np.log(np.mean((outputs - truth) ** 2))

    return score


def logs(folder, scratch):
    yield from ((name, sliding_windows(*split_log(folder, name, scratch))) for name in LOGS)
    for name, roles in MORE_LOGS.items():
        log = pd.read_csv(folder / name, sep=None, engine="python")
        log[: len(log) * 65 // 100].to_csv(scratch / "train.csv", index=False)
        log[len(log) * 65 // 100 :].to_csv(scratch / "test.csv", index=False)
        train = read_log(scratch / "train.csv", roles)
        yield name, sliding_windows(train, *read_for_model(scratch / "test.csv", train.schema))


def compare(title, sets, settings, seeds):
    changes, spreads = {}, {}
    for name, score in sets:
        usual = [score(seed) for seed in seeds]
        spreads[name], changes[name] = np.std(usual, ddof=1), []
        for prior, value in settings:
            with mock.patch.object(priors, prior, value):
                changes[name].append(np.mean([score(seed) for seed in seeds]) - np.mean(usual))
    table = pd.DataFrame(changes, [f"{prior} = {value:g}" for prior, value in settings])
    table["mean"], spread = table.mean(axis=1), np.array(list(spreads.values()))
    noise = [*spread, np.sqrt((spread**2).sum()) / len(spread)] * np.sqrt(np.array([2 / len(seeds)]))
    rows = [*table.iterrows(), ("standard error", noise)]
    print_table([title, *table], [[name, *(f"{value:.2f}" for value in row)] for name, row in rows])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windows", nargs="*", type=Path)
    parser.add_argument("--logs", type=Path)
    parser.add_argument("--set", nargs="+", default=[f"{name}=0" for name in BELIEFS], metavar="PRIOR=VALUE")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    settings, seeds = [(text.split("=")[0], float(text.split("=")[1])) for text in args.set], range(args.seeds)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as scratch:
        for folder in args.windows:
            compare(folder.name, ((p.stem, cut_windows(p)) for p in sorted(folder.glob("*.npz"))), settings, seeds)
        if args.logs:
            compare("logs", logs(args.logs, Path(scratch)), settings, seeds)


if __name__ == "__main__":
    main()
