"""Solving on more rows than the sample that the nodes came from."""

import operator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from elmedge.dataset import Dataset
from elmedge.recipe import Recipe
from elmedge.training import fit, fit_model, fit_stream
from elmedge_runtime.model.classes import Classes
from elmedge_runtime.model.schema import Column, Schema
from tests.training.data import rings

SCHEMA = Schema("classification", tuple(Column(n, "numeric", low=-1, high=1) for n in "abcd"), ("y",), (0, 1, 2))


@dataclass
class Chunks:
    data: Dataset
    step: int

    @property
    def sample(self):
        return replace(self.data.take(slice(None, None, 10)), weights=np.full(self.n_rows // 10, 10.0))

    @property
    def n_rows(self):
        return len(self.data)

    def total(self, measure, label):
        blocks = (self.data.take(slice(i, i + self.step)) for i in range(0, self.n_rows, self.step))
        return reduce(operator.add, map(measure, blocks))


def test_streamed_logistic_beta_is_the_optimum_over_all_rows():
    x, y = rings(4000)
    model = fit_stream(Chunks(Dataset(SCHEMA, x, y), 700), Recipe(n_members=2, n_hidden=30, activation="tanh", C=0.1))
    inputs = model.front(x)
    for member, scores in zip(model.members, replace(model, head=Classes()).scores(x), strict=True):
        hidden = np.tanh(inputs @ member.layer.weights + member.layer.bias)
        expected = LogisticRegression(C=0.1, tol=1e-9, max_iter=2000).fit(hidden, y).predict_proba(hidden)
        assert np.abs(scores - expected).mean() < 1e-3


@pytest.mark.parametrize("recipe", [Recipe(), Recipe(updatable=True), Recipe("fi-elm", class_weight="balanced")])
def test_the_size_of_blocks_changes_only_rounding(recipe):
    data = Dataset(SCHEMA, *rings(3000))
    small, large = (fit_stream(Chunks(data, step), recipe)(data.features) for step in (130, 3000))
    np.testing.assert_allclose(small, large, atol=1e-3)


def test_a_table_too_long_to_grow_on_keeps_its_rare_class(monkeypatch):
    monkeypatch.setattr(fit, "_GROWING_ROWS", 1000)
    x, y = rings(10_000)
    y = np.where(x[:, 2] > 0.995, 2, y > 0)
    x[y == 2, 2] = 1.5
    model = fit_model(Dataset(SCHEMA, x, y), Recipe())
    predicted = model(x).argmax(axis=1)
    assert (predicted[y == 2] == 2).all()
    assert (predicted == y).mean() > 0.98
    assert model.training["rows"] == 10_000
