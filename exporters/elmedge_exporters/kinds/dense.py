"""A model's numbers in the order in which the C template reads them, and the memory that they take."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from elmedge_exporters.lowering import Lowered, LoweredMember, lower
from elmedge_exporters.rounding import Stored, round_weights
from elmedge_runtime.arrays import Array, Floats, Ints
from elmedge_runtime.model.model import Member, Model, Precision

CFusion = Literal["FUSE_WEIGHTED", "FUSE_VOTE", "FUSE_CHOQUET"]

# The Choquet integral's scores on the stack: this many, or ten members' worth if that is more.
_HELD_SCORES, _HELD_MEMBERS = 260, 10

# Upper bounds for a Cortex-M at -O2, which the device tests hold them to.
_CODE_BYTES = {"float32": 2560, "float16": 3072, "int8": 3072}
_FRAME_BYTES, _MEMBER_RECORD_BYTES, _POINTER_BYTES = 384, 32, 4


@dataclass(frozen=True, eq=False)
class Layout:
    lowered: Lowered
    arrays: tuple[dict[str, Array], ...]
    """For each member, its arrays under the names of their fields in the template's `struct member`."""
    lanes: int
    """The nodes in a block."""
    fusion: CFusion
    densities: Floats  # [l]
    classes_per_pass: int

    @property
    def model(self) -> Model:
        return self.lowered.reference

    @property
    def passes(self) -> int:
        """How many times each member runs for one row."""
        return -(-self.model.schema.n_outputs // self.classes_per_pass)

    @property
    def skips_zeros(self) -> bool:
        """Whether a quarter of the inputs are usually 0. A column gives only one that is not."""
        return len(self.model.schema.columns) < 0.75 * self.model.n_inputs

    @property
    def flash_bytes(self) -> int:
        """Code and constants on a Cortex-M, without the C library and the self-test."""
        schema = self.model.schema
        weights = sum(array.nbytes for member in self.arrays for array in member.values())
        columns = len(schema.columns) * (3 * np.dtype(self.lowered.input_type).itemsize + 8)
        names = sum(len(str(label).encode(errors="replace")) + 4 + _POINTER_BYTES for label in schema.classes)
        targets = 2 * len(self.model.target_scale) * np.dtype(self.lowered.output_type).itemsize
        records = len(self.arrays) * _MEMBER_RECORD_BYTES
        return _CODE_BYTES[self.model.precision] + weights + columns + names + targets + records

    @property
    def ram_bytes(self) -> int:
        """The stack that one call takes on a Cortex-M. There is no other RAM."""
        scores = len(self.arrays) * self.classes_per_pass if self.fusion == "FUSE_CHOQUET" else 0
        return _FRAME_BYTES + 4 * (self.model.n_inputs + 3 * self.model.schema.n_outputs + scores)


def lay_out(model: Model, precision: Precision | None = None) -> Layout:
    rounded = round_weights(model, precision or model.precision)
    lowered = replace(lower(replace(rounded, members=tuple(map(_without_sigmoid, rounded.members)))), reference=rounded)
    encoding, rule = lowered.encoding, model.fusion
    # The template encodes column by column, and a stable sort keeps each column's flag last.
    owners = np.concatenate([encoding.numeric_columns, encoding.flag_columns + 0.5, encoding.hot_columns])
    order = np.argsort(owners, kind="stable")
    n_members, n_outputs = len(model.members), model.schema.n_outputs
    fusion: CFusion = "FUSE_VOTE" if rule.kind == "vote" else "FUSE_WEIGHTED"
    classes_per_pass = n_outputs
    if rule.kind == "choquet" and rule.lam != 0:
        fusion = "FUSE_CHOQUET"
        classes_per_pass = min(n_outputs, max(_HELD_SCORES, _HELD_MEMBERS * n_outputs) // n_members)
    densities = np.array(rule.densities) if rule.kind == "choquet" else np.full(n_members, 1 / n_members)
    lanes = _cheapest_lanes([member.n_nodes for member in model.members])
    arrays = tuple(_member_arrays(member, order, lanes) for member in lowered.members)
    return Layout(lowered, arrays, lanes, fusion, densities, classes_per_pass)


def _without_sigmoid(member: Member) -> Member:
    """The same function with tanh nodes. Halving is exact, so rounded weights stay as they were rounded."""
    if member.activation != "sigmoid":
        return member
    beta = member.beta / 2
    return Member("tanh", member.weights / 2, member.bias / 2, beta, member.intercept + beta.sum(axis=0))


def _cheapest_lanes(nodes: list[int]) -> int:
    """A row of a block costs two instructions a lane and a few for the loop. Small members would leave lanes idle."""
    return min((16, 12, 8), key=lambda lanes: sum(-(-count // lanes) for count in nodes) * (2 * lanes + 8))


def _member_arrays(member: LoweredMember, order: Ints, lanes: int) -> dict[str, Array]:
    rows = np.vstack([member.weights.values[order], member.beta.values.T])  # [d + k, m]
    n_nodes = rows.shape[1]
    padding = (0, -n_nodes % lanes)
    blocks = np.concatenate([rows[:, first : first + lanes].ravel() for first in range(0, n_nodes, lanes)])
    arrays = {
        "weights": np.pad(blocks.view(np.int16) if blocks.dtype == np.float16 else blocks, padding),
        "bias": np.pad(member.bias, padding),
        "intercept": member.intercept,
    }
    if blocks.dtype == np.int8:
        arrays["node_scale"] = np.pad(_scale(member.weights), padding)
    if blocks.dtype != np.float32:
        arrays["output_scale"] = _scale(member.beta)
    return arrays


def _scale(stored: Stored) -> Floats:
    return np.ones(stored.values.shape[1], np.float32) if stored.scale is None else stored.scale
