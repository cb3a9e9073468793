"""Made-up sounds. A "word" is a buzz whose resonance glides in a way of its own, said by voices of differing pitch."""

from itertools import product
from pathlib import Path

import numpy as np
import soundfile

RATE = 8_000
GLIDES = {"up": (500, 1800), "down": (1800, 500), "flat": (1100, 1100)}
WAKE, MISTAKEN = ("up", "flat", "down"), ("up", "high", "down")


def word(name, rng, rate=RATE, seconds=0.3):
    times = np.arange(int(seconds * rng.uniform(0.85, 1.15) * rate)) / rate
    pitch, resonance = rng.uniform(100, 220), np.linspace(*GLIDES[name], len(times)) * rng.uniform(0.93, 1.07)
    harmonics = pitch * np.arange(1, 3_000 // pitch)[:, None]
    buzz = (np.exp(-(((harmonics - resonance) / 250) ** 2)) * np.sin(2 * np.pi * harmonics * times)).sum(axis=0)
    return buzz / np.abs(buzz).max() * np.hanning(len(times)) ** 0.5 * rng.uniform(0.1, 0.6)


def room(count, rng):
    return rng.normal(size=count) * rng.uniform(0.001, 0.004)


def clip(name, rng, rate=RATE, seconds=0.6):
    """A word somewhere in a quiet room, or for "quiet" the room alone."""
    samples = room(int(seconds * rate), rng)
    if name != "quiet":
        said = word(name, rng, rate)
        start = rng.integers(len(samples) - len(said))
        samples[start : start + len(said)] += said
    return samples


def clips(count, seed, names=(*GLIDES, "quiet"), rate=RATE):
    """Windows [n, 1, length] and their labels [n], with `count` of each name."""
    rng, labels = np.random.default_rng(seed), np.repeat(names, count)
    return np.array([clip(name, rng, rate) for name in labels])[:, None], labels


def write_clips(folder, count, seed, names=(*GLIDES, "quiet"), rate=RATE):
    """FOLDER/NAME/SPEAKER_N.wav."""
    for i, (window, name) in enumerate(zip(*clips(count, seed, names, rate), strict=True)):
        write(Path(folder, name, f"speaker{seed}{i % 4}_{i}.wav"), window[0], rate)


def phrase(syllables, rng):
    """A "high" syllable is a flat one played too fast."""
    parts = [word("flat", rng, 6_200, 0.25) if name == "high" else word(name, rng, seconds=0.2) for name in syllables]
    return np.concatenate([0.3 * part / np.abs(part).max() for part in parts])


def talk(seconds, rng):
    """Every phrase but the word."""
    phrases = [syllables for syllables in product(GLIDES, repeat=3) if syllables != WAKE]
    parts = [np.pad(phrase(phrases[i], rng), (0, RATE // 2)) for i in rng.integers(len(phrases), size=seconds)]
    return np.concatenate(parts) + room(sum(map(len, parts)), rng)


def said_again(syllables, count, rng):
    """Once in every three seconds."""
    slots = room(count * 3 * RATE, rng).reshape(count, -1)
    for slot in slots:
        said = phrase(syllables, rng)
        slot[RATE : RATE + len(said)] += said
    return slots


def write(path, samples, rate=RATE, **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **settings)


def machine(seconds, rng, squeal=0.0, rate=RATE):
    """A fan's hum and rush, and for a worn one a squeal."""
    times = np.arange(int(seconds * rate)) / rate
    hum = sum(np.sin(2 * np.pi * (120 * n * times + rng.random())) / n for n in range(1, 6))
    return 0.05 * (hum + 0.5 * rng.normal(size=len(times)) + squeal * np.sin(2 * np.pi * 2_300 * times))
