"""Whether a file is as it was written, by its checksum, and this machine computes it rightly, by its probe rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.files.checksum import Checksum
from elmedge_runtime.files.probes import read_probes
from elmedge_runtime.serve.predictions import outputs_of
from elmedge_runtime.serve.predictor import Predictor

# Parity's 1e-4, and the rounding of the stored outputs.
_TOLERANCE = 1e-4 + 5e-6


@dataclass(frozen=True)
class SelfTest:
    passed: bool
    rows: int
    max_error: float | None
    """In probability, or for regression in standard deviations of the target. None if an output is not finite."""
    checksum: Checksum

    def __str__(self) -> str:
        error = "not a number" if self.max_error is None else f"{self.max_error:.2g}"
        figures = f"{self.rows} probe rows, largest error {error} (0.0001 is allowed)."
        if self.checksum == "differs" and self.passed:
            return f"Self-test passed: {figures} The checksum differs, and was ignored."
        if self.checksum == "differs":
            return (
                "Self-test FAILED: the file has changed since it was exported, for its checksum differs. It is "
                f"damaged, so copy it again; or, if you had another tool rewrite it, give --ignore-checksum. {figures}"
            )
        if self.checksum == "absent" and self.passed:
            return f"Self-test passed: {figures} The file has no checksum, so damage may go unseen; export it again."
        if self.passed:
            return f"Self-test passed: {figures} The checksum matches."
        return f"Self-test FAILED: {figures} The file is damaged, or this machine runs it wrongly; copy it again."


def self_test(predictor: Predictor, ignore_checksum: bool = False) -> SelfTest:
    features, expected = read_probes(predictor.document, predictor.schema)
    outputs = outputs_of(predictor.run_features(features))
    error = float((np.abs(outputs - expected) / predictor.description.head.units).max())
    checksum = predictor.description.checksum
    passed = error <= _TOLERANCE and (checksum != "differs" or ignore_checksum)
    return SelfTest(passed, len(features), error if np.isfinite(error) else None, checksum)
