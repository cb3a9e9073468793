"""A model that is ruined, by a wild target or by rounding, never passes in silence."""

import json

import numpy as np
import pandas as pd
import pytest

from elmedge import ELMRegressor
from tests.cli.running import QUICK, run

N = 400


def curve(seed=0):
    x = np.random.default_rng(seed).normal(size=(3, N)).round(3)
    return pd.DataFrame({"a": x[0], "b": x[1], "c": x[2], "y": (40 + 9 * x[0] + 5 * x[1] + x[2]).round(1)})


def train(frame, flags=""):
    frame.to_csv("t.csv", index=False)
    return run(f"train t.csv --target y -o m.elm {QUICK} {flags}")


@pytest.mark.parametrize("flags", ["", "--chunk-rows 50"])
@pytest.mark.parametrize("wild", [4_130, -413])
def test_a_wild_target_is_named_with_its_line(wild, flags):
    frame = curve()
    frame.loc[300, "y"] = wild
    done, rest = train(frame, flags), frame.y.drop(300)
    assert f"line 302: the target 'y' is {wild}, and the rest run from {rest.min():g} to {rest.max():g}." in done.stderr
    assert f"'y' runs from {frame.y.min():g} to {frame.y.max():g}" in done.stdout


def test_update_and_the_estimators_notice_it_too():
    train(curve(), "--updatable")
    curve(1)[:2].assign(y=[41, 4_130]).to_csv("new.csv", index=False)
    assert "new.csv, line 3: the target 'y' is 4130" in run("update m.elm new.csv -o new.elm").stderr
    x, y = curve().to_numpy()[:, :3], curve().y.to_numpy()
    with pytest.warns(UserWarning, match="row 1: the target 'target' is 4130"):
        ELMRegressor(updatable=True).fit(x, y).partial_fit(x[:2], [41, 4_130])
    with pytest.warns(UserWarning, match="row 0: the target 'target' is 4130|guessing"):
        ELMRegressor().fit(x, np.r_[4_130, y[1:]])


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_tail_draws_no_warning(seed):
    frame = curve(seed)
    assert train(frame.assign(y=np.exp(frame.y / 9).round(2))).stderr == ""


@pytest.mark.parametrize("shuffled", [lambda y: y, lambda y: y > 45], ids=["amounts", "classes"])
def test_a_model_that_has_learned_nothing_says_so(shuffled):
    done = train(curve().assign(y=shuffled(curve(1).y)), "--json")
    assert "no better than guessing" in done.stderr
    assert any("no better than guessing" in warning for warning in json.loads(done.stdout)["warnings"])
    assert train(curve().assign(y=shuffled(curve().y))).stderr == ""


@pytest.mark.parametrize("flags", ["", "--positive True --min-recall 0.8"])
def test_a_rare_class_is_judged_as_if_it_were_common(flags):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(4_000, 2)), columns=["a", "b"])
    # No row is more likely than not to be a fault, so no model can beat the accuracy of guessing.
    assert "guessing" not in train(frame.assign(y=rng.random(4_000) < 0.3 * (frame.a > 1)), flags).stderr
    assert "balanced accuracy" in train(frame.assign(y=rng.random(4_000) < 0.05), flags).stderr


@pytest.mark.parametrize("output", ["m.onnx", "m.c"])
def test_rounding_that_changes_many_answers_is_told_first(output):
    frame = curve().assign(
        y=lambda f: f.y > 40, d=lambda f: f.a.where(f.index < 3), e=lambda f: f.b.where(f.index > 396)
    )
    frame.to_csv("t.csv", index=False)
    run("train t.csv --target y -o m.elm --method fi-elm")
    first = run(f"export m.elm -o {output} --weights int8").output.splitlines()[0]
    assert first.startswith("Warning: Rounding to int8 changes")
    assert "--weights float16" in first
    train(frame)
    assert run(f"export m.elm -o {output} --weights float16").stderr == ""
