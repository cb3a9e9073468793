"""Growing one dense layer on one set of rows: draw candidates around the errors, and keep the best."""

from dataclasses import dataclass

import numpy as np

from elmedge.dataset import Examples
from elmedge.nodes.drawing import Family, draw_nodes, input_relevance, residual_promise, rival_rows
from elmedge.nodes.selection import backward_order, forward_select
from elmedge.solvers.growing import FITS
from elmedge.solvers.logistic import design_matrix
from elmedge.solvers.ridge import whitening
from elmedge.solvers.sampling import importance_sample
from elmedge_runtime.arrays import Floats, Ints
from elmedge_runtime.model.dense import Dense

# Selection looks at a sample of about this many rows.
_SAMPLED_ROWS = 2_000
# Beyond this many inputs, draws need a hint of which ones matter. On fewer it gains nothing.
# With two among 500 it halves the errors.
_MANY_INPUTS = 100


@dataclass(frozen=True)
class Style:
    """A way of growing a dense member."""

    name: str
    family: Family
    solver: str
    choice: int
    """How many candidates are drawn for each node that is kept."""
    room: float
    """Its most nodes, as a share of what the table's size allows."""


class Growth:
    """A layer on fixed rows with float32 inputs, and its readout. Arrays have rows last."""

    def __init__(self, style: Style, examples: Examples, capacity: int, rng: np.random.Generator) -> None:
        self.style, self._inputs, self._rng = style, examples.inputs, rng
        self._buffer = np.empty((capacity + 1, len(examples)), np.float32)
        self._buffer[0] = 1
        d = self._inputs.shape[1]
        self.layer = Dense(style.family.activation, np.empty((d, 0), np.float32), np.empty(0, np.float32))
        self.fit = FITS[style.solver](examples, rng)

    @property
    def _design(self) -> Floats:
        return self._buffer[: len(self.layer) + 1]

    def grow(self, count: int, ridge: float) -> None:
        """Add `count` nodes, drawn around the rows that are still wrong."""
        style, fit, rng, had = self.style, self.fit, self._rng, len(self.layer)
        fitted, bend, residuals, errors = self._mistakes()
        relevance = self._relevance(fitted, residuals)
        anchors = rng.choice(len(errors), count * style.choice, p=errors / errors.sum())
        rivals = rival_rows(self._inputs, fit.targets, anchors, relevance, rng)
        nodes = draw_nodes(style.family, self._inputs, anchors, rivals, relevance, self.layer, rng)
        nodes, hessian = self._select(nodes, count, residuals, errors, bend, ridge)
        nodes.fill(self._buffer[had : had + count], self._inputs)
        self._buffer[had + count] = 1
        self.layer = self.layer.joined(nodes)
        fit.solution = np.insert(fit.solution, [had] * count, 0, axis=0)
        fit.take_layer(self.layer, self._design, errors, hessian)

    def weakest(self, count: int, ridge: float) -> Ints:
        """The nodes that do least for what they cost a device, weakest first."""
        fit, (fitted, bend, _, errors) = self.fit, self._mistakes()
        rows, stands_for = importance_sample(errors + bend * (len(fitted) - 1 or 1), _SAMPLED_ROWS, self._rng)
        design, weights = self._design.take(rows, axis=1), (fit.weights[rows] * stands_for).astype(np.float32)
        scaled = [design * np.sqrt(bends * weights) for bends in fit.bends(fitted[:, rows])]
        grams = np.array([weighted @ weighted.T for weighted in scaled], float)
        grams += (ridge + 1e-6 * np.einsum("kii->ki", grams)[..., None]) * np.eye(len(design))
        # In weights' worth: a sparse node finds each of its inputs by an index, and every node has its activation.
        reading = np.minimum(5 * np.count_nonzero(self.layer.weights, axis=0) + 5, len(self.layer.weights))
        return backward_order(grams, fit.solution.T, reading + len(fitted) + 6.0, count)

    def drop(self, nodes: Ints) -> None:
        """The other nodes' weights take over the dropped ones' work, as nearly as they can."""
        fit, (fitted, bend, _, errors) = self.fit, self._mistakes()
        kept = np.delete(np.arange(len(self.layer) + 1), nodes)
        rows, stands_for = importance_sample(errors + bend * (len(fitted) - 1 or 1), 2 * _SAMPLED_ROWS, self._rng)
        design = self._design.take(rows, axis=1) * np.sqrt(bend[rows] * stands_for)
        gram = design @ design.T
        hessian = gram[np.ix_(kept, kept)]
        white = whitening(hessian, 1e-3)
        fit.solution = fit.solution[kept] + white.T @ (white @ (gram[np.ix_(kept, nodes)] @ fit.solution[nodes]))
        self._buffer[: len(kept)] = self._buffer[kept]
        self.layer = self.layer.take(kept[:-1])
        fit.take_layer(self.layer, self._design, errors, hessian)

    def _mistakes(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The rows' predictions [k, n], curvatures [n], weighted residuals [k, n] and errors [n], which are never 0."""
        fitted, bend = self.fit.fitted(self._design)
        residuals = (self.fit.targets - fitted) * self.fit.weights
        errors = np.sqrt(np.einsum("kn,kn->n", residuals, residuals), dtype=np.float64)
        return fitted, bend, residuals, errors + (0.05 * errors.mean() + 1e-12)

    def _select(
        self, nodes: Dense, count: int, residuals: Floats, errors: Floats, bend: Floats, ridge: float
    ) -> tuple[Dense, Floats]:
        """The best of the nodes on a sample of hard rows, and the sample's Hessian [m + 1, m + 1] with them."""
        had, fit = len(self.layer), self.fit
        size = max(_SAMPLED_ROWS, 3 * had)
        rows, stands_for = importance_sample(errors + bend * (len(residuals) - 1 or 1), size, self._rng)
        root = np.sqrt(bend[rows] * stands_for)
        old, new = self._design.take(rows, axis=1), design_matrix(nodes, self._inputs[rows])[:-1]
        residuals = residuals[:, rows] * (stands_for / root)
        old *= root
        new *= root
        gram, overlap = old @ old.T, old @ new.T
        white = whitening(gram, ridge)
        explained = white @ overlap
        # The solver stopped early. Candidates must not get credit for what the present nodes could still fit.
        unsettled = residuals @ old.T
        unsettled[:, :-1] -= ridge * fit.solution[:-1].T
        correlations = residuals @ new.T - unsettled @ white.T @ explained
        best = forward_select(new, explained, correlations, ridge, count, max(2 * count, 100))
        new, overlap = new[best], overlap[:, best]
        order = np.r_[:had, had + 1 : had + 1 + count, had]  # The row of ones goes last.
        return nodes.take(best), np.block([[gram, overlap], [overlap.T, new @ new.T]])[order].take(order, axis=1)

    def _relevance(self, fitted: Floats, residuals: Floats) -> Floats:
        """How much attention each input [d] deserves, with a root mean square of 1."""
        relevance: Floats = np.ones(self._inputs.shape[1], np.float32)
        if len(self.layer):
            rows = self._rng.integers(fitted.shape[1], size=256)
            directions = self._rng.standard_normal((len(fitted), len(rows)), dtype=np.float32)
            pulls = self.fit.solution[:-1] @ self.fit.sensitive(directions, fitted[:, rows])
            relevance = input_relevance(self.layer, self._design[:-1].take(rows, axis=1), pulls)
        if len(relevance) > _MANY_INPUTS:
            sampled = slice(None, None, 1 + len(self._inputs) // _SAMPLED_ROWS)
            relevance = relevance * residual_promise(self._inputs[sampled], residuals[:, sampled])
            relevance /= np.sqrt((relevance**2).mean())
        return relevance
