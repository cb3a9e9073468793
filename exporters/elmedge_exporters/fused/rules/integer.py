"""Tables of rules in integers. Their comparisons are as exact as ever, and only the last rescaling differs."""

from functools import cached_property
from typing import cast

import numpy as np

from elmedge_exporters.emitters import IntegerMember
from elmedge_exporters.fixed_point import rescaling
from elmedge_exporters.fused.rules import FACTOR_BITS, RulesEmitter
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.rules import Rules


class IntegerRules(RulesEmitter, IntegerMember):
    @cached_property
    def finishing(self) -> tuple[Array, Array]:
        rules, tables = self.lowered, len(self.lowered.cuts)
        idle = (len(rules.intercept) - rules.beta.values.shape[1], 0)
        peaks = np.abs(rules.beta.values.astype(np.int64)).max(axis=0) * tables
        units, intercept = np.pad(rules.beta.scales().astype(float), idle), rules.intercept.astype(float)
        factors, intercepts = rescaling(units, intercept, np.pad(peaks, idle), FACTOR_BITS)
        return factors[idle[0] :].astype(np.int32), intercepts.astype(np.int32)

    def __call__(self, features: Floats, inputs: Ints) -> Ints:
        nodes, (factors, intercept) = cast(Rules, self.member.layer)(features.astype(float)), self.finishing
        sums = self.lowered.beta.values[nodes.T].sum(axis=0, dtype=np.int64)
        outputs: Ints = np.pad(sums * factors >> FACTOR_BITS, ((0, 0), (len(intercept) - len(factors), 0))) + intercept
        return outputs
