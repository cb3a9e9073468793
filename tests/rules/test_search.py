"""Cuts, the search for a table, and its β, against answers found by brute force."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from elmedge.nodes.cuts import LEVELS, candidate_cuts, cut_above, levels_of, rounding_boundaries
from elmedge.nodes.rules import Grid, cells_of
from elmedge.nodes.table_search import search_table
from elmedge.solvers import cells as solver
from elmedge.solvers.cells import Loss, Schedule, solve_cells


def test_rounding_to_float32_never_moves_a_value_across_a_cut():
    rng = np.random.default_rng(0)
    cuts = rounding_boundaries(np.append(rng.normal(size=2000) * 10 ** rng.uniform(-20, 20, 2000), [0, 1, -2]))
    for values in (cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), cuts * (1 + 3e-8)):
        np.testing.assert_array_equal(values > cuts, values.astype(np.float32) > cuts)


@pytest.mark.parametrize("distinct", [2, 7, LEVELS, LEVELS + 1, 5000])
@pytest.mark.parametrize("offset", [0, 1.7e12])
def test_a_level_and_its_cut_split_the_rows_alike(distinct, offset):
    values = offset + np.random.default_rng(0).integers(distinct, size=9000)
    cuts = candidate_cuts(values + 0.0)
    assert min(distinct - 1, 220) <= len(cuts) < LEVELS
    levels = levels_of(values, cuts)
    for level in range(LEVELS - 1):
        np.testing.assert_array_equal(levels > level, values > cut_above(level, cuts))


def test_the_layer_puts_raw_rows_in_the_cells_that_were_searched():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=500), rng.integers(5, size=500), np.ones(500), rng.normal(size=500)])
    x[:60, 0] = x[50:70, 1] = np.nan
    grid = Grid.of(x, (0, 5, 0, 0), Loss.of(rng.normal(size=(500, 1)), np.ones(500), False), np.arange(400))
    assert [source.column for source in grid.sources] == [0, 0, 1, 3]
    tables = [[(int(rng.integers(4)), int(rng.integers(LEVELS - 1))) for _ in range(5)] for _ in range(30)]
    np.testing.assert_array_equal(grid.layer(tables).cells(x), [cells_of(table, grid.levels) for table in tables])


@pytest.mark.parametrize("outputs", [1, 3])
def test_each_comparison_is_the_best_for_the_cells_before_it(outputs):
    rng = np.random.default_rng(outputs)
    levels = (rng.integers(6, size=(4, 800)) * 47).astype(np.uint8)
    gradient, curvature = rng.normal(size=800) + (levels[2] > 100), rng.uniform(0.1, 1, 800)
    cells = rng.integers(outputs, size=800)
    table = search_table(levels, np.ones(4, bool), cells, gradient, curvature, 4, 2.0, rng)

    def gain(j, level):
        split = 2 * cells + (levels[j] > level)
        return (np.bincount(split, gradient) ** 2 / (np.bincount(split, curvature) + 2)).sum()

    for j, level in table:
        assert gain(j, level) > 0.999 * max(gain(*option) for option in product(range(4), range(0, 235, 47)))
        cells = 2 * cells + (levels[j] > level)


@pytest.mark.parametrize("step", [0, 77, 130, LEVELS - 2])
def test_a_step_between_coarse_bins_is_found_exactly(step):
    rng = np.random.default_rng(0)
    levels = np.array([np.arange(2560) % LEVELS], np.uint8)
    gradient = (levels[0] > step) - (levels[0] > step).mean()
    assert search_table(levels, np.zeros(1, bool), np.zeros(2560, int), gradient, np.ones(2560), 1, 1.0, rng) == [
        (0, step)
    ]


def test_sweeps_converge_to_the_ridge_solution():
    rng = np.random.default_rng(0)
    cells, targets, weights = rng.integers(4, size=(3, 80)), rng.normal(size=(80, 2)), rng.uniform(0.5, 2, 80)
    solution = solve_cells(cells, 4, Loss.of(targets, weights, False), Schedule(0.3, 5.0, 300))
    ridge, mean = 5 + solver._RIDGE_PER_TABLE * 3 * weights.mean(), np.average(targets, 0, weights)
    expected = Ridge(ridge, fit_intercept=False).fit(np.hstack(np.eye(4)[cells]), targets - mean, weights)
    np.testing.assert_allclose(solution, np.vstack([expected.coef_.T, mean]), atol=1e-4)
