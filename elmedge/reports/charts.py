"""The report's charts, as SVG. A user's text is drawn only by `name_rows`, which keeps it plain text."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from itertools import cycle
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from elmedge.evaluation.clips import Spectrogram
from elmedge.evaluation.scores import Metric
from elmedge.evaluation.signals import Trace
from elmedge.reports.page import Html
from elmedge_runtime.arrays import Array, Bools, Floats
from elmedge_runtime.model.anomalies import THRESHOLD
from elmedge_runtime.model.schema import Label, Schema

BLUE, GREY, PALE, RED = "#1f63b5", "#8a94a0", "#c5ccd4", "#c2452d"
MOST_LANES = 8
_MARKS = [
    (GREY, "v"),
    ("#7b5ea7", "^"),
    ("#1b9e8f", "D"),
    (BLUE, "o"),
    ("#e69f00", "x"),
    (RED, "s"),
    ("#4d7c1f", "P"),
    ("#8c564b", "*"),
]
# Two methods often fall on one spot.
_HOLLOW: dict[str, Any] = {"fillstyle": "none", "markersize": 8, "markeredgewidth": 1.5, "elinewidth": 0.8}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "elmedge",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "xtick.labelcolor": "#4a5563",
    "ytick.labelcolor": "#4a5563",
    "xtick.color": GREY,
    "ytick.color": GREY,
}
_STRETCHES, _MOST_NAMES, _LONGEST_NAME = 600, 21, 24
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Point:
    title: str
    size: int
    score: float
    spread: float = 0.0


def chart(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, Html]:
    """Turn a function that draws on axes into one that returns an <svg> element."""

    @wraps(draw)
    def chart(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Html:
        text = io.StringIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Glyph|Matplotlib currently does not support"
            )  # The browser draws the text.
            figure = Figure(figsize=(5.0, 3.7), layout="constrained")
            draw(figure.subplots(), *args, **kwargs)
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return Html("<svg" + text.getvalue().partition("<svg")[2])

    return chart


@chart
def reliability_chart(axes: Axes, rows: Floats, confidence: Floats, right: Floats) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.plot(confidence, right, color=BLUE, linewidth=1, alpha=0.3)
    axes.scatter(confidence, right, 12 + 260 * rows / rows.sum(), BLUE, zorder=3, clip_on=False)
    axes.set(xlim=(0, 1.03), ylim=(0, 1.05), xlabel="probability of the predicted class", ylabel="share that was right")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


@chart
def scatter_chart(axes: Axes, truth: Floats, predicted: Floats) -> None:
    ends = [min(truth.min(), predicted.min()), max(truth.max(), predicted.max())]
    axes.plot(ends, ends, color=GREY, linestyle="--", linewidth=1)
    axes.plot(truth, predicted, "o", color=BLUE, markersize=3.5, markeredgewidth=0, alpha=0.45)
    axes.set(xlabel="true", ylabel="predicted")


@chart
def residual_chart(axes: Axes, truth: Floats, predicted: Floats, *bounds: Floats) -> None:
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    for bound in bounds:
        axes.plot(predicted, bound - predicted, "_", color=GREY, markersize=3, alpha=0.4)
    axes.plot(predicted, truth - predicted, "o", color=BLUE, markersize=3.5, markeredgewidth=0, alpha=0.45)
    axes.set(xlabel="predicted", ylabel="true − predicted")


@chart
def precision_chart(axes: Axes, precision: Floats, recall: Floats, chosen: tuple[float, float]) -> None:
    """`chosen` is the recall and the precision of the model's own labels."""
    corners = np.unique(np.searchsorted(recall, np.linspace(0, 1, 400)))
    axes.step(recall[corners], precision[corners], where="pre", color=BLUE, linewidth=1.5)
    axes.axhline(precision[-1], color=GREY, linestyle="--", linewidth=1)
    axes.plot(*chosen, "o", color=RED, clip_on=False)
    axes.set(xlim=(0, 1.03), ylim=(0, 1.05), xlabel="recall", ylabel="precision")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


@chart
def score_chart(axes: Axes, scores: Floats, faulty: Bools, noun: str) -> None:
    """Of many rows, each stretch shows its highest, its lowest and its first, so that no lone alarm is lost."""
    axes.figure.set(size_inches=(10.5, 3.2))
    for chosen, colour, label in ((~faulty, BLUE, "normal"), (faulty, RED, "fault")):
        rows = np.flatnonzero(chosen)
        stretches = np.split(rows, np.flatnonzero(np.diff(rows * _STRETCHES // len(scores))) + 1) if len(rows) else []
        shown = np.unique(
            [(rows[0], rows[scores[rows].argmin()], rows[scores[rows].argmax()]) for rows in stretches]
        ).astype(int)
        if len(shown):
            axes.plot(
                shown + 1, scores[shown], "o", color=colour, label=label, markersize=3, markeredgewidth=0, alpha=0.7
            )
    axes.axhline(THRESHOLD, color=GREY, linestyle="--", linewidth=1, label="threshold")
    axes.set(xlabel=f"scored {noun}", ylabel="score")
    axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)


@chart
def size_chart(axes: Axes, points: Sequence[Point], metric: Metric) -> None:
    for point, (colour, marker) in zip(points, cycle(_MARKS if len(points) > 3 else _MARKS[3:0:-1])):
        axes.errorbar(
            point.size / 1024, point.score, point.spread or None, fmt=marker, color=colour, label=point.title, **_HOLLOW
        )
    sizes = np.array([point.size for point in points]) / 1024
    axes.set(xscale="log", xlim=(sizes.min() / 2, sizes.max() * 2), xlabel="ONNX file, KB")
    axes.set(ylabel=metric.title)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if sizes.max() < 50 * sizes.min() else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: f"{size:,g}"))
    # Left to itself, the axis would stretch a difference of one row to the whole height.
    low, high = axes.get_ylim()
    margin = max(0.0, (0.02 if metric.is_share else 0.05 * high) - (high - low)) / 2
    axes.set_ylim(low - margin, high + margin)
    if metric.is_share:
        axes.set_ylim(top=min(high + margin, 1.002))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False, handletextpad=0.1, columnspacing=0.8)


@chart
def ladder_chart(axes: Axes, rungs: Floats, metric: Metric) -> None:
    """Rungs [n, 2] have instructions and a score. The first is the model that was kept."""
    axes.plot(*rungs[rungs[:, 0].argsort()].T, "o-", color=GREY, markersize=4, linewidth=1, label="tried")
    axes.plot(*rungs[0], "o", color=BLUE, markersize=8, label="kept")
    axes.set(xscale="log", xlabel="instructions on a Cortex-M4F", ylabel=f"validation {metric.title}")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if np.ptp(np.log10(rungs[:, 0])) < 1.3 else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{count:,.0f}"))
    if metric.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.figure.legend(loc="outside upper center", ncols=2, frameon=False)


@chart
def trace_chart(axes: Axes, trace: Trace, schema: Schema) -> None:
    """The first channels over the answers."""
    channels, lower = schema.names[:MOST_LANES], 1.0 + 0.14 * min(len(schema.classes) or 8, 16)
    axes.figure.set(size_inches=(10.5, 0.6 + 0.45 * len(channels) + lower))
    draw_lanes(axes, trace.samples, channels)
    draw_answers(axes, (0.45 * len(channels), lower), trace.ends + 1, trace.truth, trace.predicted, schema.classes)


@chart
def spectrogram_chart(axes: Axes, sound: Spectrogram, schema: Schema) -> None:
    classes, (frames, bands) = len(schema.classes), sound.logs.shape
    lower, seconds = 1.0 + 0.14 * min(classes or 8, 16), frames / sound.frames_a_second
    axes.figure.set(size_inches=(10.5, 2.4 + lower))
    extent = (0, seconds, -0.5, bands - 0.5)
    axes.imshow(sound.logs.T, cmap="magma", aspect="auto", origin="lower", extent=extent, interpolation="none")
    axes.vlines(sound.starts[1:] / sound.frames_a_second, *extent[2:], color="white", linewidth=0.8)
    ticks = np.linspace(0, bands - 1, 5).round().astype(int)
    axes.set_yticks(ticks, [f"{hertz:,.0f}" for hertz in sound.band_hertz[ticks]])
    axes.set(ylabel="Hz")
    axes.grid(False)
    below = draw_answers(
        axes, (1.8, lower), sound.places / sound.frames_a_second, sound.truth, sound.predicted, schema.classes
    )
    below.set(xlabel="seconds")
    if schema.task == "anomaly":
        below.axhline(THRESHOLD, color=RED, linestyle="--", linewidth=1)
        below.set(ylabel="score")


def draw_lanes(axes: Axes, samples: Floats, channels: Sequence[str], step: float = 1.0) -> None:
    """The first channels of samples [rows, channels], each scaled to its own lane. A row is `step` wide."""
    starts = np.unique(np.linspace(0, len(samples) - 1, _STRETCHES).astype(int))
    for lane, values in enumerate(samples.T[: len(channels)]):
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        least, most = np.fmin.reduce(low), np.fmax.reduce(high)
        edges = (lane + 0.45 - 0.9 * (edge - least) / (most - least or 1) for edge in (low, high))
        axes.fill_between((starts + 1) * step, *edges, color=BLUE, linewidth=0.5)
    axes.set(xlim=(0, (len(samples) + 1) * step))
    name_rows(axes, channels)


def name_rows(axes: Axes, names: Sequence[object]) -> None:
    """Name the heights 0, 1, 2 and so on, from the top down. Of many, only every so many are named."""
    places = range(0, len(names), 1 + len(names) // _MOST_NAMES)
    texts = ("".join(c if c.isprintable() else " " for c in str(names[place])) for place in places)
    shortened = [text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…" for text in texts]
    axes.set_yticks(places, shortened, parse_math=False)
    axes.set(ylim=(max(len(names), 1) - 0.5, -0.5))


def axes_below(axes: Axes, heights: tuple[float, float]) -> Axes:
    axes.tick_params(labelbottom=False)
    grid = axes.figure.add_gridspec(2, height_ratios=heights)
    axes.set_subplotspec(grid[0])
    return axes.figure.add_subplot(grid[1], sharex=axes)


def draw_answers(
    axes: Axes, heights: tuple[float, float], x: Array, truth: Floats, predicted: Floats, classes: Sequence[Label]
) -> Axes:
    """In new axes under these, which it returns."""
    below, wrong = axes_below(axes, heights), (truth != predicted) & ~np.isnan(truth) & bool(classes)
    below.plot(x, truth, "s", color=PALE, markersize=7 if classes else 3, markeredgewidth=0, label="true")
    below.plot(x[~wrong], predicted[~wrong], "o", color=BLUE, markersize=2, markeredgewidth=0, label="predicted")
    if wrong.any():
        below.plot(x[wrong], predicted[wrong], "o", color=RED, markersize=3, markeredgewidth=0, label="wrong")
    below.set(xlabel="row", ylabel="" if classes else "value")
    if classes:
        name_rows(below, classes)
    axes.figure.legend(
        *below.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, markerscale=1.5
    )
    return below
