"""Models for sound with drawn weights, for testing what runs one apart from what trains one."""

from dataclasses import replace

import numpy as np

from elmedge.dataset import Dataset
from elmedge.nodes.ordered import draw_units
from elmedge.nodes.receptive import draw_fields
from elmedge.nodes.windows import draw_on_summary
from elmedge.recipe import Recipe
from elmedge.training import fit_model
from elmedge_runtime.model.bands import Bands, band_statistics
from elmedge_runtime.model.linear import Linear
from elmedge_runtime.model.mel import Mel, sound_windowing
from elmedge_runtime.model.model import Member
from elmedge_runtime.model.ordered import TAPS, OrderedParts, patches_at, place_values
from elmedge_runtime.model.receptive import Patch
from elmedge_runtime.model.schema import Column, Schema
from elmedge_runtime.model.sound import Sound
from elmedge_runtime.model.window import Channel
from tests.builders import random_model
from tests.sound.sounds import RATE, clip, machine

COLUMNS = (Column("sound", "numeric", low=-1.0, high=1.0),)


def sound_model(rate=RATE, length=4_000, stride=None, fields=(10, 7), task="classification"):
    """Every kind of layer. Neither count of fields fills whole tiles."""
    rng, model, mel = np.random.default_rng(rate), random_model(task=task, calibrated=True), Mel(rate)
    schema = replace(model.schema, columns=COLUMNS, window=sound_windowing(rate, length, stride))
    sounds = [np.resize(clip(name, rng, rate), length) for name in ("up", "down", "flat") * 6]
    frames, strata = mel(np.array(sounds)[:, None]), np.arange(len(sounds)) % 3
    patches = zip((Patch(6, 1), Patch(4, 3)), fields, strict=True)
    layers = [draw_fields(frames, strata, mel, patch, count, rng) for patch, count in patches]
    layers.append(draw_on_summary(Bands(rate), band_statistics(frames), 30, rng))
    readouts = (Linear.of(rng.normal(size=(len(layer) + 1, 3)) * 0.5 / np.sqrt(len(layer))) for layer in layers)
    front = Sound.of(Channel(0.0, 0), schema.window)
    return replace(model, schema=schema, front=front, members=tuple(map(Member, layers, readouts)))


def sound_detector():
    rng, schema = np.random.default_rng(0), Schema("anomaly", COLUMNS, (), window=sound_windowing(RATE, 2_400))
    windows = np.array([machine(0.3, rng) for _ in range(120)])[:, None]
    return fit_model(Dataset(schema, windows, np.empty((len(windows), 0))), Recipe(updatable=True, false_alarms=0.05))


def spotter_model(rate=RATE, length=5_000, stride=None, units=104, parts=(5, 2)):
    """Two words of ordered parts. Their parts fill no whole tile, and the units more than one block."""
    rng, model, mel = np.random.default_rng(rate), sound_model(rate, length, stride or 8 * Mel(rate).hop), Mel(rate)
    sound = np.concatenate([clip(name, rng, rate) for name in ("up", "down", "flat") * 3])
    values = place_values(mel.power(sound[None, None]))[0]
    patches = patches_at(values, np.arange(len(values) - TAPS))
    gaps = np.vstack([[[0, 0], *[[1, 3], [2, 2]] * count][:count] for count in parts])
    beta, ones = rng.integers(-127, 128, (units, len(gaps))), np.ones(len(gaps))
    layer = OrderedParts(
        mel, *draw_units([patches], min(48, units), units, rng)[:2], beta, np.zeros(units), ones, ones, gaps
    )
    layer = replace(layer, knots=-np.median(patches @ layer.projection @ layer.patterns, axis=0).round())
    logits = layer.units(patches) @ beta
    gains, offsets = (
        np.float32(of).astype(float) for of in (2 / logits.std(axis=0), -2 * logits.mean(0) / logits.std(0))
    )
    member = Member(replace(layer, gains=gains, offsets=offsets), Linear.of(rng.normal(size=(len(parts) + 1, 3))))
    return replace(model, members=(member, *model.members[1:]))
