"""Measures whose sums are easy to check. Workers import them from here."""

import os
from contextlib import contextmanager

import numpy as np

from elmedge.data.formats.options import ReadOptions
from elmedge.data.formats.table import open_table
from elmedge.data.infer.roles import Roles
from elmedge.data.loading import load_rows


def moments(block):
    """The sums of products of 1, the features (0 where missing) and the targets."""
    rows = np.column_stack([np.ones(len(block)), np.nan_to_num(block.features), block.targets])
    return rows.T @ rows


def die_midway(folder, measure, block):
    """`measure`, except that the process that takes the fifth block ends on the spot."""
    for call in range(5):
        try:
            (folder / str(call)).touch(exist_ok=False)
        except FileExistsError:
            continue
        if call == 4:
            os._exit(1)
        break
    return measure(block)


@contextmanager
def streamed(path, client=None, target="fault", seed=0, roles=None, **reading):
    with open_table([str(path)], ReadOptions(**reading), [target]) as table:
        yield load_rows(table, Roles((target,), **(roles or {})), seed, client=client)[0]
