"""Turned copies of windows, which teach a model that its sensor may be worn a little differently."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from elmedge.dataset import Dataset, Stream, Total, windows_to_search
from elmedge.ranges import widened
from elmedge_runtime.errors import DataError
from elmedge_runtime.model.model import Model
from elmedge_runtime.model.schema import Schema, listed

_FEWEST_VERSIONS, _MOST_VERSIONS = 2, 6
"""Of each window, itself among them."""


def find_triples(schema: Schema) -> list[tuple[int, int, int]]:
    """The channels that are the x, y and z of one sensor: those whose names differ in that letter alone.

    Channels that have no names are taken three at a time.
    """
    names = [name.casefold() for name in schema.names]
    triples: list[tuple[int, int, int]] = []
    for first, name in enumerate(names):
        for letter in re.finditer("x", name):
            y, z = (name[: letter.start()] + axis + name[letter.end() :] for axis in "yz")
            if y in names and z in names:
                triples.append((first, names.index(y), names.index(z)))
                break
    unnamed = not schema.named or all(re.fullmatch(r"channel\d+", name) for name in names)
    if not triples and unnamed and len(names) % 3 == 0:
        triples = [(first, first + 1, first + 2) for first in range(0, len(names), 3)]
    if not triples:
        raise DataError(
            f"A tilt turns a sensor's x, y and z, and there are no such three channels among {listed(schema.names)}. "
            "Name them alike but for that letter, as in acc_x, acc_y, acc_z. Channels with no names go three at a time."
        )
    return triples


def versions_for(rows: Dataset) -> int:
    """How many versions of each window there is room for."""
    return int(np.clip(windows_to_search(rows.schema) // len(rows), _FEWEST_VERSIONS, _MOST_VERSIONS))


def with_tilted_copies(rows: Dataset, degrees: float, versions: int, rng: np.random.Generator) -> Dataset:
    """The windows, and then all of them again and again, each turned about a random axis by up to so many degrees.

    A window's sensors are on one board, so they turn together. Its versions share its weight.
    """
    count, tiled = len(rows), rows.take(np.tile(np.arange(len(rows)), versions))
    axes = rng.standard_normal((len(tiled) - count, 3))
    angles = np.radians(degrees) * np.sqrt(rng.random((len(axes), 1)))
    turns = Rotation.from_rotvec(angles * axes / np.linalg.norm(axes, axis=1, keepdims=True)).as_matrix()
    for triple in map(list, find_triples(rows.schema)):
        tiled.features[count:, triple] = turns @ tiled.features[count:, triple]
    schema = replace(rows.schema, columns=widened(rows.schema.columns, tiled.features))
    return replace(tiled, schema=schema, weights=tiled.row_weights / versions)


def tilted_as_trained(rows: Dataset, model: Model, seed: int) -> Dataset:
    """Rows for an update, with turned copies if the model was trained with them."""
    match model.training:
        case {"tilt": float(degrees)} if model.schema.window and 0 < degrees <= 180 and len(rows):
            return with_tilted_copies(rows, degrees, _MOST_VERSIONS, np.random.default_rng(seed))
    return rows


@dataclass(frozen=True, eq=False)
class TiltedStream:
    """A Stream whose every block comes with turned copies."""

    windows: Stream
    degrees: float
    versions: int
    seed: int

    @property
    def sample(self) -> Dataset:
        return self.windows.sample

    @property
    def n_rows(self) -> int:
        return self.windows.n_rows

    def total(self, measure: Callable[[Dataset], Total], label: str) -> Total:
        rng = np.random.default_rng(self.seed)
        return self.windows.total(
            lambda block: measure(with_tilted_copies(block, self.degrees, self.versions, rng)), label
        )
