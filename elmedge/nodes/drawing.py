"""Drawing hidden nodes from the data. No weight is ever moved by a gradient: a node is kept or discarded."""

from dataclasses import dataclass

import numpy as np

from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.dense import Activation, Dense

# A node parts a row from the nearest of several rivals, since boundaries lie between rows that are close.
_POOL_ROWS, _RIVALS = 512, 32


@dataclass(frozen=True)
class Family:
    """A distribution of nodes. What the shares leave over points from a row to its rival in every input."""

    activation: Activation
    steepness: tuple[float, float]
    """The range, on a log scale, of a node's standard deviation before its activation."""
    sparse: float = 0.0
    """The share that keeps only a few inputs, giving the axis-aligned cuts of a tree."""
    varied: float = 0.0
    """The share that is added to a node kept earlier, giving a variation on it."""


def rival_rows(inputs: Floats, targets: Floats, anchors: Ints, relevance: Floats, rng: np.random.Generator) -> Ints:
    """For each anchor, the row among a random few where the target [k, n] changes over the shortest way."""
    pool = rng.choice(len(inputs), min(len(inputs), _POOL_ROWS), replace=False)
    offered = rng.integers(len(pool), size=(len(anchors), _RIVALS))

    def squared_distances(near: Floats, far: Floats) -> Floats:
        products = np.take_along_axis(near @ far.T, offered, axis=1)
        squares: Floats = (near**2).sum(axis=1)[:, None] + (far**2).sum(axis=1)[offered] - 2 * products
        return squares

    distance = squared_distances(inputs[anchors] * relevance, inputs[pool] * relevance)
    change = squared_distances(targets[:, anchors].T, targets[:, pool].T)
    cost = (distance + 1e-3) / (np.abs(change) + 1e-9)
    cost[distance < 1e-5] = np.inf
    rivals: Ints = pool[offered[np.arange(len(anchors)), cost.argmin(axis=1)]]
    return rivals


def draw_nodes(
    family: Family,
    inputs: Floats,
    anchors: Ints,
    rivals: Ints,
    relevance: Floats,
    kept: Dense,
    rng: np.random.Generator,
) -> Dense:
    """One node for each pair of rows of inputs [n, d], with its zero midway between them."""
    count = len(anchors)
    first, second = inputs[anchors], inputs[rivals]
    directions = (first - second) * relevance**2
    sparse = rng.random(count) < family.sparse
    directions[sparse] = _keep_few((first - second)[sparse], np.abs(directions[sparse]), rng)

    sampled = inputs[rng.integers(len(inputs), size=128)]
    middles = (first + second) / 2
    weights = _unit_spread(directions, sampled)
    if len(kept):
        varied = np.flatnonzero(rng.random(count) < family.varied)
        parents = rng.integers(len(kept), size=len(varied))
        parent_weights, parent_bias = kept.weights.T[parents], kept.bias[parents]
        step = rng.uniform(-0.8, 0.8, (len(varied), 1)).astype(np.float32)
        weights[varied] = _unit_spread(_unit_spread(parent_weights, sampled) + step * weights[varied], sampled)
        # Half of them pivot on the parent's own boundary.
        off = ((middles[varied] * parent_weights).sum(axis=1) + parent_bias) / ((parent_weights**2).sum(axis=1) + 1e-9)
        middles[varied] -= (off * (rng.random(len(varied)) < 0.5))[:, None] * parent_weights
    low, high = family.steepness
    steepness = low * (high / low) ** rng.random(count) * rng.choice([-1, 1], count)
    weights *= steepness[:, None].astype(np.float32)
    return Dense(family.activation, weights.T, -(weights * middles).sum(axis=1))


def _keep_few(directions: Floats, odds: Floats, rng: np.random.Generator) -> Floats:
    """Each row of directions [c, d] with all but a few entries zeroed, chosen in proportion to `odds`."""
    keys = odds / (rng.standard_exponential(odds.shape, dtype=np.float32) + 1e-12)
    few = np.minimum(rng.choice([1, 1, 2, 2, 3, 5], len(keys)), keys.shape[1])
    thresholds = np.sort(keys, axis=1)[np.arange(len(keys)), -few]
    kept: Floats = directions * (keys >= thresholds[:, None])
    return kept


def _unit_spread(directions: Floats, inputs: Floats) -> Floats:
    """Directions [c, d] scaled so that inputs [n, d] have a standard deviation of about 1 along each."""
    spread = (inputs @ directions.T).std(axis=0) + 0.1 * np.sqrt((directions**2).sum(axis=1)) + 1e-12
    scaled: Floats = directions / spread[:, None]
    return scaled


def residual_promise(inputs: Floats, residuals: Floats) -> Floats:
    """A factor [d], 1 or more, on inputs [n, d] that go with the residuals [k, n] more than chance allows.

    Among thousands of idle inputs, a random draw would otherwise hardly ever land on the few that matter.
    """
    centred = inputs - inputs.mean(axis=0)
    z_squared = ((residuals @ centred) ** 2 / (residuals**2 @ centred**2 + 1e-20)).max(axis=0)
    d = inputs.shape[1]
    excess = np.maximum(z_squared - 2 * np.log(d), 0)
    # Together they get as much attention again as all the inputs had, once the evidence is clear.
    promise: Floats = np.sqrt(1 + d * excess / (excess.sum() + 5), dtype=np.float32)
    return promise


def input_relevance(nodes: Dense, hidden: Floats, pulls: Floats) -> Floats:
    """How much each input [d] moves the outputs, with a root mean square of 1.

    `hidden` [m, n] is Hᵀ on some rows, and `pulls` [m, n] how an output there depends on each node.
    """
    if nodes.activation == "relu":
        slopes = np.sign(hidden)
    else:
        slopes = (1 - hidden) * (1 + hidden if nodes.activation == "tanh" else hidden)
    strength = np.abs(nodes.weights @ (pulls * slopes)).mean(axis=1)
    # Damped, and never zero, so that an input which the first nodes missed can still be found.
    damped = (strength + 0.02 * strength.mean() + 1e-12) ** 0.7
    relevance: Floats = (damped / np.sqrt((damped**2).mean())).astype(np.float32)
    return relevance
