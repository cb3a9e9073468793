"""The page of a classifier's takes: each class's side by side, and the recordings that they were cut from."""

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape
from itertools import islice, zip_longest

import numpy as np
import soundfile
from matplotlib.image import imsave

from elmedge.data.infer.gaps import counted
from elmedge.evaluation.doubts import Review, Take
from elmedge.reports.doubts import describe_doubt, describe_place
from elmedge.reports.page import Html, card, figures, page
from elmedge_runtime.arrays import Floats
from elmedge_runtime.input.cutting import padded
from elmedge_runtime.model.mel import DEPTH, SILENCE, Mel, mel_of
from elmedge_runtime.model.schema import Label, listed

_MOST_BYTES = 14_000_000
"""Of the takes. The recordings and the headings are bounded too, and leave the page under 20 MB."""
_MOST_IN_CLASS, _MOST_CLASSES, _MOST_STRIPS, _LONGEST_TEXT = 60, 500, 24, 120
_TAKE_WINDOWS, _STRIP_WINDOWS, _LONGEST_SECONDS = 8, 40, 6
"""How much of a take is drawn, and of a recording in one strip, in windows' lengths; and how much is played."""
_TAKE_POINTS, _STRIP_POINTS, _MOST_CUTS = 100, 1000, 200
_COLOURS = {"blue": "#1f63b5", "orange": "#e08a00", "green": "#1b9e8f", "purple": "#7b5ea7", "brown": "#8c564b"}
_COLOURS |= {"grey": "#8a94a0"}


def takes_page(title: str, review: Review) -> bytes:
    suspects = list(dict.fromkeys(review.doubtful + review.flawed))
    by_class: dict[Label, list[Take]] = {label: [] for label in review.schema.classes}
    for take in dict.fromkeys(suspects + review.takes):
        by_class[take.label].append(take)
    by_class = dict(islice(((label, takes) for label, takes in by_class.items() if takes), _MOST_CLASSES))
    tiles, parts = _tiles(review, list(by_class.values())), []
    for label, takes in by_class.items():
        shown = [tiles[take] for take in takes if take in tiles]
        caption = counted(len(takes), "take") + (f", with {len(shown):,} shown" if len(shown) < len(takes) else "")
        parts.append(card(_shortened(label), f"{caption}.", Html(f'<div class="takes">{"".join(shown)}</div>'), True))
    if strips := "".join(_strips(review)):
        caption = "The start of each recording that has several takes. They are shaded, and doubtful ones are red."
        parts.append(card("Where the recordings were cut", caption, Html(strips), wide=True))
    counts = {"takes": review.takes, "classes": by_class, "doubtful": review.doubtful, "flawed": review.flawed}
    key = ", ".join(f"{name} is {colour}" for name, colour in zip(review.schema.names, _COLOURS, strict=False))
    subtitle = "Doubtful and flawed takes come first, in red." + (f" In the charts, {key}." if "," in key else "")
    return page(title, subtitle, [figures({name: f"{len(items):,}" for name, items in counts.items()}), *parts])


def _tiles(review: Review, classes: Sequence[list[Take]]) -> dict[Take, str]:
    """The classes take turns, so that each has its share when the room runs out."""
    shown = [take for turn in zip_longest(*(takes[:_MOST_IN_CLASS] for takes in classes)) for take in turn if take]
    mel, tiles, size = mel_of(review.schema), {}, 0
    most = _LONGEST_SECONDS * mel.rate if mel else _TAKE_WINDOWS * review.schema.shape[1]

    def samples(take: Take) -> Floats:
        return review.recordings.samples[take.rows.start : min(take.rows.stop, take.rows.start + most)]

    # One scale for every take, so that a weak one looks weak.
    scale = _scale(np.concatenate([samples(take) for take in shown[:_MOST_IN_CLASS]]))
    for take in shown:
        picture = _sound(samples(take)[:, 0], mel) if mel else _chart(samples(take), scale, _TAKE_POINTS)
        doubt = describe_doubt(take, review)
        lines = (f"<b>{escape(_shortened(doubt))}</b>", escape(_shortened(take.file)), describe_place(take, review))
        kind = ' class="doubted"' if doubt else ""
        tile = f"<figure{kind}>{picture}<figcaption>{'<br>'.join(lines if doubt else lines[1:])}</figcaption></figure>"
        if (size := size + len(tile.encode(errors="replace"))) > _MOST_BYTES:
            break
        tiles[take] = tile
    return tiles


def _strips(review: Review) -> Iterator[str]:
    """The first strip of each recording that has several takes or a margin, then the second of each, and so on."""
    recordings, length = review.recordings, _STRIP_WINDOWS * review.schema.shape[1]
    strips: dict[tuple[int, int], list[Take]] = {}
    for take in review.takes:
        owner = int(recordings.recording_at(np.array(take.rows.start)))
        start, stop = int(recordings.starts[owner]), int(recordings.stops[owner])
        if take.rows != slice(start, stop):
            first, last = ((row - start) // length for row in (take.rows.start, take.rows.stop - 1))
            for place in range(first, min(last, first + _MOST_STRIPS) + 1):
                strips.setdefault((place, owner), []).append(take)
    for place, owner in sorted(sorted(strips)[:_MOST_STRIPS], key=lambda strip: strip[::-1]):
        takes, start = strips[place, owner][:_MOST_CUTS], int(recordings.starts[owner]) + place * length
        samples = recordings.samples[start : min(start + length, int(recordings.stops[owner]))]
        cuts = []
        for take in takes:
            left, right = ((row - start) * _STRIP_POINTS / len(samples) for row in (take.rows.start, take.rows.stop))
            kind = "doubted" if describe_doubt(take, review) else "cut"
            cuts.append(f'<rect class="{kind}" x="{left:.1f}" width="{right - left:.1f}" height="100"/>')
        names = _shortened(listed(list(dict.fromkeys(take.label for take in takes))))
        caption = f"{_shortened(takes[0].file)}{', continued' if place else ''}: {len(takes):,} of {names}"
        chart = _chart(samples, _scale(samples), _STRIP_POINTS, "".join(cuts))
        yield f'<figure class="strip">{chart}<figcaption>{escape(caption)}</figcaption></figure>'


def _scale(samples: Floats) -> tuple[Floats, Floats]:
    """The low and the high end [channels] of a chart of samples [rows, channels]."""
    low, high = (np.nan_to_num(end.reduce(samples)).astype(float) for end in (np.fmin, np.fmax))
    return low, np.where(high > low, high, low + 1)


def _chart(samples: Floats, scale: tuple[Floats, Floats], points: int, behind: str = "") -> str:
    """The first channels. Each point has the lowest and the highest of its rows, so that no peak is lost."""
    starts = np.unique(np.arange(points) * len(samples) // points)
    extremes = np.stack([end.reduceat(samples, starts) for end in (np.fmin, np.fmax)], axis=1)
    heights = 98 - 96 * np.nan_to_num((extremes - scale[0]) / (scale[1] - scale[0]), nan=0.5).clip(0, 1)
    places, lines = np.repeat((starts + 0.5) * points / len(samples), 2), []
    for channel, colour in zip(heights.reshape(len(places), -1).T, _COLOURS.values(), strict=False):
        path = " ".join(dict.fromkeys(f"{x:.0f},{y:.0f}" for x, y in zip(places, channel, strict=True)))
        lines.append(f'<polyline stroke="{colour}" points="{path}"/>')
    return f'<svg viewBox="0 0 {points} 100" preserveAspectRatio="none">{behind}{"".join(lines)}</svg>'


def _sound(samples: Floats, mel: Mel) -> str:
    """Its mel frames, as the model has them, and a player."""
    power = mel.power(padded(np.nan_to_num(samples)[:, None], max(len(samples), mel.size)).T[None])[0]
    logs, picture, sound = np.log(power + SILENCE).T, io.BytesIO(), io.BytesIO()
    top = max(float(logs.max()), np.log(SILENCE) + 1.5 * DEPTH)
    imsave(picture, logs, top - 1.5 * DEPTH, top, "magma", "png", "lower", metadata={"Software": ""})
    soundfile.write(sound, samples.clip(-1, 1), mel.rate, "PCM_16", format="FLAC")
    png, flac = (base64.b64encode(content.getvalue()).decode() for content in (picture, sound))
    player = f'<audio controls preload="none" src="data:audio/flac;base64,{flac}"></audio>'
    return f'<img alt="Spectrogram" src="data:image/png;base64,{png}">{player}'


def _shortened(text: object) -> str:
    whole = str(text)
    return whole if len(whole) <= _LONGEST_TEXT else f"{whole[: _LONGEST_TEXT // 2]}…{whole[-_LONGEST_TEXT // 2 :]}"
