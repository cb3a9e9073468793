"""The alarm level, error bars and reasons, beside LightGBM.

Usage: python -m benchmarks.answers FOLDER... [--seeds N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_curve, precision_score, recall_score
from sklearn.model_selection import KFold, cross_val_predict

import elmedge
from benchmarks.common import Split, geometric_mean, load_splits, make_peer, print_table
from elmedge_runtime import Predictor

SHARE = 0.9
RARE = 0.05


def alarm(split: Split, seed: int) -> list[float]:
    """Our recall and precision on the rare class, and LightGBM's precision where its test recall reaches ours."""
    labels, counts = np.unique(split.y_train, return_counts=True)
    rare, (train, test) = labels[counts.argmin()], split.peer_matrices()
    ours = elmedge.ELMEnsembleClassifier(positive=rare, min_recall=SHARE, random_state=seed)
    truth, raised = split.y_test == rare, ours.fit(split.x_train, split.y_train).predict(split.x_test) == rare
    peer = make_peer("LightGBM", False, seed).fit(train, split.y_train == rare)
    precisions, recalls, _ = precision_recall_curve(truth, peer.predict_proba(test)[:, 1])
    recall = recall_score(truth, raised)
    return [recall, precision_score(truth, raised), precisions[recalls >= recall][-1]]


def bars(split: Split, seed: int) -> list[float]:
    """Our coverage, that of the top fifth of predictions, and our width; then the same for constant-width bars
    around LightGBM, set by its 5-fold residuals."""
    ours = elmedge.ELMEnsembleRegressor(coverage=SHARE, random_state=seed).fit(split.x_train, split.y_train)
    (train, test), peer = split.peer_matrices(), make_peer("LightGBM", True, seed)
    held = cross_val_predict(peer, train, split.y_train, cv=KFold(5, shuffle=True, random_state=seed))
    reach = np.quantile(np.abs(held - split.y_train), SHARE * (1 + 1 / len(held)), method="higher")
    middle, figures = peer.fit(train, split.y_train).predict(test), []
    for predicted, lower, upper in (
        (ours.predict(split.x_test), *ours.predict_interval(split.x_test)),
        (middle, middle - reach, middle + reach),
    ):
        covered = (lower <= split.y_test) & (split.y_test <= upper)
        figures += [covered.mean(), covered[predicted >= np.quantile(predicted, 0.8)].mean(), np.mean(upper - lower)]
    return figures


def reasons(rule: str, seed: int) -> float:
    """The share of new rows whose first reason is a true cause, of 3 among 12 columns."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4000, 12))
    a, b, c = x[:, :3].T
    amount = {"sum": 2 * a - b + c, "product": a * b + np.sin(2 * c), "limits": (a > 1) | (b < -1) | (c > 1.5)}[rule]
    regression = rule != "limits"
    y = amount + rng.normal(0, 0.3, len(x)) if regression else amount
    estimator = elmedge.ELMEnsembleRegressor if regression else elmedge.ELMEnsembleClassifier
    with tempfile.TemporaryDirectory() as folder:
        elmedge.export(estimator(random_state=seed).fit(x[:3000], y[:3000]), path := Path(folder, "m.onnx"))
        because = Predictor(path, explain=True).run(x[3000:]).because
    return float(np.mean([bool(row) and row[0].column in ("x0", "x1", "x2") for row in because]))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    seeds, splits = range(arguments.seeds), [split for folder in arguments.folders for split in load_splits(folder)]

    rows = []
    for split in splits:
        counts = np.unique(split.y_train, return_counts=True)[1]
        if not split.regression and len(counts) == 2 and counts.min() < RARE * counts.sum():
            rows.append([split.name, *(f"{v:.1%}" for v in np.mean([alarm(split, seed) for seed in seeds], axis=0))])
    print_table(["set", "recall", "precision", "LightGBM's at that recall"], rows)

    found = {s.name: np.mean([bars(s, seed) for seed in seeds], axis=0) for s in splits if s.regression}
    rows = [[name, *(f"{v[i]:.1%}" for i in (0, 1, 3, 4)), f"{v[2] / v[5]:.2f}"] for name, v in found.items()]
    print_table(["set", "coverage", "top fifth", "LightGBM's", "its top fifth", "width ÷ LightGBM's"], rows)
    print(f"Geometric mean of the widths' ratios: {geometric_mean(v[2] / v[5] for v in found.values()):.2f}\n")

    rows = [[rule, f"{np.mean([reasons(rule, seed) for seed in seeds]):.1%}"] for rule in ("sum", "product", "limits")]
    print_table(["made-up target", "first reason is a true cause"], rows)


if __name__ == "__main__":
    main()
