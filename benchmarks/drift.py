"""Whether training's promises hold later in a log, with no options: python -m benchmarks.drift SKAB"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import print_table
from elmedge import ELMAnomalyDetector, ELMEnsembleClassifier, ELMEnsembleRegressor
from tests.training.logs import wandering

_LOGS = 24


def alarms(detector: ELMAnomalyDetector, rows: object) -> float:
    return 100 * float(np.mean(detector.predict(rows) < 0))


def skab(folder: Path, shuffled: bool) -> dict[str, float]:
    healthy = pd.read_csv(next(folder.glob("anomaly-free/*.gz")), sep=";")
    cut, areas = len(healthy) * 3 // 5, []
    later = alarms(ELMAnomalyDetector(shuffled=shuffled).fit(healthy[:cut]), healthy[cut:])
    for path in sorted({*folder.glob("*/*.gz")} - {*folder.glob("anomaly-free/*")}):
        run = pd.read_csv(path, sep=";")
        detector = ELMAnomalyDetector(shuffled=shuffled).fit(run[healthy.columns][:400])
        areas.append(roc_auc_score(run.anomaly[400:], -detector.score_samples(run[400:])))
    return {"skab: later false alarms, %": later, "skab: ROC area on faults, %": 100 * float(np.mean(areas))}


def made_up(shuffled: bool) -> dict[str, float]:
    """Training takes the first 60% of each log."""
    figures = []
    for seed in range(_LOGS):
        log = wandering(4000, columns=(2, 4, 8)[seed % 3], seed=seed, noise=(0.05, 0.3)[seed % 2])
        state, level = log.pop("state"), log.pop("level")
        earlier, later = log[:2400], log[2400:]
        classifier = ELMEnsembleClassifier(shuffled=shuffled).fit(earlier, state[:2400])
        printed, found = classifier.model_.training["validation"]["score"], classifier.score(later, state[2400:])
        regressor = ELMEnsembleRegressor(coverage=0.9, shuffled=shuffled).fit(earlier, level[:2400])
        lower, upper = regressor.predict_interval(later)
        covered = np.mean((lower <= level[2400:]) & (level[2400:] <= upper))
        false_alarms = alarms(ELMAnomalyDetector(shuffled=shuffled).fit(earlier), later)
        figures.append([false_alarms, *(100 * np.array([printed, found, abs(printed - found), covered]))])
    names = ["later false alarms", "printed accuracy", "later accuracy", "mean distance between them", "coverage"]
    return {f"made up: {name}, %": mean for name, mean in zip(names, np.mean(figures, axis=0), strict=True)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skab", type=Path)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        default, at_random = (skab(options.skab, shuffled) | made_up(shuffled) for shuffled in (False, True))
        rows = [[name, f"{default[name]:.1f}", f"{at_random[name]:.1f}"] for name in default]
        print_table(["", "default", "--shuffled"], rows)
