"""Holding the C to its model under flags that let a compiler change floating-point results."""

import numpy as np

from elmedge_exporters.c.check import run_source
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from elmedge_exporters.parity import measure_parity
from tests.c.cases import CASES, INTEGER_CASES, STRICT
from tests.test_kinds import MODELS

INFINITE, OVERFLOW = -2, -4
EXPORTS = {
    "dense": (CASES["choquet-float16"], "float"),
    "interval": (MODELS["clip-and-interval"], "float"),
    "window": (MODELS["window-classes"], "float"),
    "sound": (MODELS["sound-classes"], "float"),
    "detector": (MODELS["mixtures-rows"], "float"),
    "rules-integer": (INTEGER_CASES["rules"], "integer"),
    "window-integer": (INTEGER_CASES["window"], "integer"),
}


def assert_right_under(compiler, export):
    """Parity with gaps, integers to the bit, and an error code with NAN results for infinity and for overflow."""
    model, arithmetic = EXPORTS[export]
    lowered = lower_for_c(model, arithmetic=arithmetic)
    code, rows = write_source(lowered, "pump", "pump.h"), model.synthetic(300, seed=1)
    rows[0] = np.nan
    faulty = np.nan_to_num(rows[1:33])
    faulty[0].flat[0], faulty[1].flat[0] = np.inf, -np.inf
    numeric = np.flatnonzero([column.kind == "numeric" for column in model.schema.columns])
    faulty[2:, numeric] = np.random.default_rng(0).choice([-3.4e38, 3.4e38], faulty[2:, numeric].shape)
    run = run_source(code, [*compiler, *STRICT], np.vstack([rows, faulty]).astype(np.float32))
    usual, k = slice(len(rows)), model.schema.n_outputs

    outputs, *bounds = np.hsplit(run.results[usual], run.results.shape[1] // k)
    parity = measure_parity(lowered.reference, rows, outputs, run.statuses[usual], bounds)
    assert parity.passed, parity
    assert run.self_test_failures == 0
    if arithmetic == "integer":
        np.testing.assert_array_equal(run.fixed[usual], lowered.reference.fused(rows))

    plain = run_source(code, ["gcc", "-O0"], faulty.astype(np.float32))
    statuses, results = run.statuses[len(rows) :], run.results[len(rows) :, :k]
    assert statuses[:2].tolist() == [INFINITE, INFINITE]
    np.testing.assert_array_equal(statuses == OVERFLOW, plain.statuses == OVERFLOW)
    np.testing.assert_array_equal(np.isnan(results).all(axis=1), statuses < 0)
