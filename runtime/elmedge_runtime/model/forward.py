"""The float64 forward pass: the reference that every export is held to."""

from __future__ import annotations

import numpy as np

from elmedge_runtime.arrays import Floats
from elmedge_runtime.model.fusion import fuse
from elmedge_runtime.model.model import Activation, Model
from elmedge_runtime.model.row import Encoding

_BLOCK_CELLS = 1 << 19


def hidden_layer(
    inputs: Floats, weights: Floats, bias: Floats, activation: Activation, out: Floats | None = None
) -> Floats:
    """H [n, m] = activation(inputs [n, d] @ weights [d, m] + bias [m]), in the precision of its arguments."""
    hidden: Floats = np.matmul(inputs, weights, out=out)
    hidden += bias
    if activation == "relu":
        np.maximum(hidden, 0, out=hidden)
    elif activation == "sigmoid":
        _logistic(hidden, 1.0)
    elif hidden.dtype == np.float32:
        np.tanh(hidden, out=hidden)
    else:
        # NumPy's float64 exp is more than twice as fast as its tanh.
        _logistic(hidden, 2.0)
        hidden -= 1
    return hidden


def _logistic(values: Floats, factor: float) -> None:
    """factor / (1 + exp(-factor·values)), in place. Where exp overflows, the result is rightly 0."""
    with np.errstate(over="ignore", under="ignore"):
        values *= -factor
        np.exp(values, out=values)
        values += 1
        np.divide(factor, values, out=values)


def softmax(outputs: Floats) -> Floats:
    """Softmax over the last axis."""
    shares: Floats = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


class Forward:
    """A model made ready to run on features [n, columns]: raw units, category codes, NaN for missing."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.encoding = Encoding.of(model.schema, model.transforms)
        widest = max(model.n_inputs, len(model.members) * model.schema.n_outputs, *(m.n_nodes for m in model.members))
        self._block_rows = max(32, _BLOCK_CELLS // widest)

    def scores(self, features: Floats) -> Floats:
        """The decision matrices [l, n, k]: each member's posteriors, or its standardised predictions."""
        model = self.model
        scores = np.empty((len(model.members), len(features), model.schema.n_outputs))
        for start in range(0, len(features), self._block_rows):
            rows = slice(start, start + self._block_rows)
            inputs = self.encoding.apply(features[rows])
            for i, member in enumerate(model.members):
                hidden = hidden_layer(inputs, member.weights, member.bias, member.activation)
                scores[i, rows] = hidden @ member.beta + member.intercept
        if model.schema.task == "regression":
            return scores
        if model.temperatures is not None:
            scores /= np.array(model.temperatures)[:, None, None]
        return softmax(scores)

    def __call__(self, features: Floats) -> Floats:
        """Probabilities [n, classes], or predictions [n, targets]."""
        model = self.model
        outputs = np.empty((len(features), model.schema.n_outputs))
        for start in range(0, len(features), self._block_rows):
            rows = slice(start, start + self._block_rows)
            outputs[rows] = fuse(self.scores(features[rows]), model.fusion)
        if model.schema.task == "regression":
            outputs *= model.target_scale
            outputs += model.target_center
        else:
            outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs
