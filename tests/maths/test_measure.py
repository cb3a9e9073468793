from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elmedge.fusion.measure import MAX_DENSITY, proportional_densities, solve_lambda
from elmedge_runtime.model.fusion import choquet, vote

members = st.lists(st.tuples(st.floats(0.01, 0.95), st.floats(-5, 5)), min_size=2, max_size=7)


def measure_of(subset, densities, lam):
    """g(A), by the λ-rule on two halves of A."""
    if len(subset) == 1:
        return densities[subset[0]]
    a, b = (measure_of(half, densities, lam) for half in (subset[::2], subset[1::2]))
    return a + b + lam * a * b


def brute_force(scores, densities, lam):
    """Σ over all subsets A of Möbius(A)·min h(A), with Möbius by inclusion and exclusion. It sorts nothing."""

    def subsets(of):
        return (subset for size in range(1, len(of) + 1) for subset in combinations(of, size))

    return sum(
        min(scores[list(a)]) * sum((-1) ** (len(a) - len(b)) * measure_of(b, densities, lam) for b in subsets(a))
        for a in subsets(range(len(scores)))
    )


def unpack(pairs):
    densities, scores = np.array(pairs).T
    return densities, scores, solve_lambda(densities)


@pytest.mark.parametrize(("densities", "lam"), [((0.4, 0.3, 0.2), 0.3719), ((0.5, 0.4, 0.3), -0.4516)])
def test_known_lambdas(densities, lam):
    assert solve_lambda(np.array(densities)) == pytest.approx(lam, abs=5e-5)


def test_known_integral():
    values = np.array([0.4, 0.25, 0.37, 0.2])
    assert choquet(values, values, solve_lambda(values)) == pytest.approx(0.3404428048, abs=1e-10)


@pytest.mark.parametrize("second", [1e-6, 0.2, 0.7 - 1e-9, 0.7, 0.7 + 1e-9, MAX_DENSITY])
def test_two_members_have_a_closed_form(second):
    expected = (1 - 0.3 - second) / (0.3 * second)
    assert solve_lambda(np.array([0.3, second])) == pytest.approx(expected, rel=1e-9, abs=1e-14)


def test_lambda_stays_above_minus_one_for_many_strong_members():
    assert -1 < solve_lambda(np.full(128, MAX_DENSITY)) < -0.999999


@given(members)
def test_all_members_together_have_measure_one(pairs):
    densities, _, lam = unpack(pairs)
    assert measure_of(tuple(range(len(densities))), densities, lam) == pytest.approx(1, abs=1e-10)
    assert lam * (densities.sum() - 1) <= 0


@given(members)
def test_integral_equals_brute_force_over_subsets(pairs):
    densities, scores, lam = unpack(pairs)
    assert choquet(scores, densities, lam) == pytest.approx(brute_force(scores, densities, lam), abs=1e-9)


@given(members, st.integers(0, 6), st.floats(0, 3))
def test_integral_is_monotone_and_between_min_and_max(pairs, which, rise):
    densities, scores, lam = unpack(pairs)
    before = choquet(scores, densities, lam)
    assert scores.min() - 1e-9 <= before <= scores.max() + 1e-9
    scores[which % len(scores)] += rise
    assert choquet(scores, densities, lam) >= before - 1e-9


@given(members, st.randoms(use_true_random=False))
def test_member_order_does_not_matter(pairs, random):
    densities, scores, lam = unpack(pairs)
    other_densities, other_scores, other_lam = unpack(random.sample(pairs, len(pairs)))
    assert choquet(other_scores, other_densities, other_lam) == pytest.approx(choquet(scores, densities, lam), abs=1e-9)


def test_densities_follow_merit_and_stay_inside_the_unit_interval():
    assert proportional_densities(np.array([0.9, 0.6]), 0.5) == pytest.approx([0.3, 0.2])
    assert proportional_densities(np.array([1.0, 0.0]), 3.0).tolist() == [MAX_DENSITY, 1e-6]
    assert proportional_densities(np.zeros(2), 0.5).tolist() == [0.25, 0.25]


def test_the_mean_posterior_breaks_a_tied_vote():
    assert vote(np.array([[[0.6, 0.4]], [[0.1, 0.9]]]))[0] == pytest.approx([1.35 / 3, 1.65 / 3])
