import math

import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV

import elmedge
from elmedge import DataError, ELMClassifier, ELMEnsembleClassifier, ELMEnsembleRegressor, ELMRegressor, ParityError
from tests.maths.test_measure import brute_force
from tests.training.data import rings, waves


def hidden_of(member, x, training_x):
    low, high = training_x.min(axis=0), training_x.max(axis=0)
    return 1 / (1 + np.exp(-((2 * (x - low) / (high - low) - 1) @ member.layer.weights + member.layer.bias)))


def test_fi_elm_is_the_recipe_worked_out_by_other_means():
    (x, y), (new, _) = rings(300), rings(12, seed=1)
    fitted = ELMEnsembleClassifier("fi-elm", C=100).fit(x, y)
    onehot, accuracies, posteriors = np.eye(3)[y], [], []
    for member in fitted.model_.members:
        assert 20 <= len(member.layer) <= 40
        assert max(np.abs(member.layer.weights).max(), np.abs(member.layer.bias).max()) <= 1
        hidden = hidden_of(member, x, x)
        ridge = RidgeCV([0.01], fit_intercept=False, store_cv_results=True, scoring="neg_mean_squared_error")
        accuracies.append((ridge.fit(hidden, onehot).cv_results_[:, :, 0].argmax(axis=1) == y).mean())
        raised = np.exp(ridge.predict(hidden_of(member, new, x)))
        posteriors.append(raised / raised.sum(axis=1, keepdims=True))
    assert len({len(member.layer) for member in fitted.model_.members}) > 1
    np.testing.assert_allclose(fitted.densities_, 0.5 * np.array(accuracies) / sum(accuracies))
    assert np.prod(1 + fitted.lambda_ * fitted.densities_) == pytest.approx(1 + fitted.lambda_)
    matrices = np.stack(posteriors, axis=1)
    np.testing.assert_allclose(fitted.decision_matrix(new), matrices, atol=1e-8)
    fused = np.apply_along_axis(brute_force, 1, matrices, fitted.densities_, fitted.lambda_)
    np.testing.assert_allclose(fitted.predict_proba(new), fused / fused.sum(axis=1, keepdims=True), atol=1e-8)


def test_mv_elm_follows_the_majority_of_five_equal_members():
    x, y = rings()
    fitted = ELMEnsembleClassifier("mv-elm").fit(x, y)
    assert [len(member.layer) for member in fitted.model_.members] == [30] * 5
    votes = np.eye(3)[fitted.decision_matrix(x).argmax(axis=2)].sum(axis=1)
    clear = votes.max(axis=1) >= 3
    assert (votes.max(axis=1) == 3).any()
    assert (fitted.predict(x) == votes.argmax(axis=1))[clear].all()


def test_only_a_default_size_is_capped_at_a_quarter_of_the_rows():
    x, y = rings(40)
    assert len(ELMClassifier().fit(x, y).model_.members[0].layer) == 10
    assert len(ELMClassifier(55).fit(x, y).model_.members[0].layer) == 55
    ranged = ELMEnsembleClassifier("fi-elm", n_members=20, hidden_range=(3, 3.5)).fit(x, y)
    assert {len(member.layer) for member in ranged.model_.members} == {12, 13, 14}


@pytest.mark.parametrize(("density_sum", "sign"), [(0.5, 1), (1, 0), (1.5, -1)])
def test_the_density_sum_sets_the_sign_of_lambda(density_sum, sign):
    fitted = ELMEnsembleClassifier("fi-elm", density_sum=density_sum).fit(*rings(100))
    assert fitted.densities_.sum() == pytest.approx(density_sum)
    assert np.sign(fitted.lambda_) == sign


def test_sample_and_class_weights_multiply_in_the_solver():
    x, y = rings(200)
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    member = ELMClassifier(15, C=3, class_weight={1: 4.0}).fit(x, y, weights).model_.members[0]
    expected = Ridge(1 / 3, fit_intercept=False).fit(
        hidden_of(member, x, x), np.eye(3)[y], weights * np.where(y == 1, 4, 1)
    )
    np.testing.assert_allclose(member.readout.beta, expected.coef_.T, atol=1e-9)


def test_regression_is_a_weighted_mean_of_members():
    (x, y), (new, truth) = waves(), waves(seed=1)
    fitted = ELMEnsembleRegressor("fi-elm", n_hidden=60, C="loo").fit(x, y)
    assert fitted.lambda_ == 0
    np.testing.assert_allclose(
        fitted.predict(new), np.einsum("nlk,l->nk", fitted.decision_matrix(new), fitted.densities_)
    )
    assert fitted.score(new, truth) > 0.96


def test_the_default_c_keeps_parity_where_the_pseudo_inverse_cannot(tmp_path):
    x, y = rings(400)
    assert elmedge.export(ELMClassifier(256).fit(x[:, :2], y), tmp_path / "safe.onnx").parity.passed
    assert elmedge.export(ELMRegressor(256).fit(x[:, :2], y), tmp_path / "safe.onnx").parity.passed
    with pytest.raises(ParityError, match="smaller --C"):
        elmedge.export(ELMClassifier(256, C=math.inf).fit(x[:, :2], y), tmp_path / "unsafe.onnx")
    assert not (tmp_path / "unsafe.onnx").exists()


def test_a_wide_table_meets_the_limit_and_not_the_memory():
    x = np.random.default_rng(0).random((12, 5000))
    with pytest.raises(DataError, match=r"50,000 nodes in one member, and the limit is 20,000.*--hidden"):
        ELMEnsembleClassifier("fi-elm", hidden_range=(5, 10)).fit(x, np.arange(12) % 2)
    with pytest.raises(DataError, match="limit for a model is 1 GiB"):
        ELMEnsembleClassifier("mv-elm", n_hidden=10_000).fit(x, np.arange(12) % 2)
