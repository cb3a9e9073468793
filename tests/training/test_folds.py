"""Folds by group keep every class on the learning side."""

import numpy as np
import pytest

from elmedge import ELMEnsembleClassifier
from elmedge.validation.dealing import deal_groups


@pytest.mark.parametrize("seed", range(3))
def test_separable_classes_on_two_machines_each_validate_perfectly(seed):
    machines = np.repeat(np.arange(12), 15)
    classes = machines // 2
    features = 10 * np.eye(6)[classes] + np.random.default_rng(0).normal(0, 0.1, (len(classes), 6))
    model = ELMEnsembleClassifier(random_state=seed).fit(features, classes, groups=machines).model_
    assert model.training["validation"]["score"] == 1


@pytest.mark.parametrize("largest_first", [True, False])
def test_groups_stay_whole_and_no_part_has_all_of_a_class(largest_first):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(14), rng.integers(1, 40, 14))
        part = deal_groups(groups // 2, groups, 5, rng, largest_first)
        assert all(len(set(part[groups == group])) == 1 for group in range(14))
        assert all(len(set(part[groups // 2 == label])) == 2 for label in range(7))
