"""The page of `evaluate --events --report`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from elmedge.evaluation.events import EventEvaluation
from elmedge.events.bounds import upper_bound
from elmedge.reports.charts import BLUE, GREY, MOST_LANES, PALE, RED, axes_below, chart, draw_lanes, name_rows
from elmedge.reports.evaluation_page import member_card
from elmedge.reports.events import describe_events, duration, event_listing, false_rate
from elmedge.reports.page import card, figures, notices, page, table
from elmedge.reports.wording import describe_target, rounded
from elmedge_runtime.model.fields import Document

_DRAWN_EVENTS, _MOST_DRAWN_ANSWERS = 20, 4_000
_ORANGE = "#f2c572"


def events_page(title: str, result: EventEvaluation, document: Document, warnings: Sequence[str]) -> bytes:
    facts, noun = result.scores.facts(), "alarms" if result.schema.task == "anomaly" else "events"
    most, unit = false_rate(upper_bound(facts["false"]), facts["rows"], result.rate)
    top = {f"{noun} found": f"{facts['found']:,}", "missed": f"{facts['missed']:,}", "false": f"{facts['false']:,}"}
    top[f"false {unit}"] = f"under {rounded(most, 2)}"
    for key, origin in (("delay_from_end", "end"), ("delay_from_start", "start")):
        if key in facts:
            top[f"delay from the {origin}"] = duration(facts[key], result.rate)
    rows = _drawn_rows(result)
    along = f"The first {duration(rows, result.rate)}. Bars are the labels, and each mark is one of the model's {noun}."
    trade = f"Each point is a threshold, and this one is {result.threshold:g}. For another, give --min-confidence."
    cards = [
        card(f"The signal and its {noun}", along, _events_chart(result, rows), wide=True),
        card(f"Misses against false {noun}", trade, _trade_chart(result, noun)),
        card("By class", " ".join(describe_events(facts, result.rate, "In all")), table(event_listing(result))),
        member_card(document, ""),
    ]
    return page(title, f"{describe_target(result.schema)}.", [figures(top), notices(warnings), *cards])


def _drawn_rows(result: EventEvaluation) -> int:
    window, latest = result.schema.window, result.scores.truth.latest
    rows = min(len(result.samples), _MOST_DRAWN_ANSWERS * (window.stride if window else 1))
    return min(rows, int(latest[_DRAWN_EVENTS - 1]) + 1) if len(latest) > _DRAWN_EVENTS else rows


@chart
def _events_chart(axes: Axes, result: EventEvaluation, rows: int) -> None:
    given, truth, found_by, false = (getattr(result.scores, name) for name in ("given", "truth", "found_by", "false"))
    codes = np.union1d(truth.codes[truth.starts < rows], given.codes[given.ends < rows])
    channels, step = result.schema.names[:MOST_LANES], 1 / (result.rate or 1)
    heights = 0.45 * len(channels) + 0.2, 0.5 + 0.24 * min(len(codes), 16)
    axes.figure.set(size_inches=(10.5, 0.9 + sum(heights)))
    draw_lanes(axes, result.samples[:rows], channels, step)
    below = axes_below(axes, heights)
    for chosen, color, name in ((found_by >= 0, PALE, "labelled"), (found_by < 0, _ORANGE, "missed")):
        if (shown := chosen & (truth.starts < rows)).any():
            lanes, widths = np.searchsorted(codes, truth.codes[shown]), (truth.stops - truth.starts)[shown] * step
            below.barh(lanes, widths, 0.7, truth.starts[shown] * step, color=color, edgecolor=color, label=name)
    right = np.isin(np.arange(len(false)), found_by)
    for chosen, mark, color, name in (
        (right, "o", BLUE, "found"),
        (false, "X", RED, "false"),
        (~right & ~false, "o", GREY, "where there is no label"),
    ):
        if (shown := chosen & (given.ends < rows)).any():
            lanes = np.searchsorted(codes, given.codes[shown])
            below.plot((given.ends[shown] + 1) * step, lanes, mark, color=color, markeredgewidth=0, label=name)
    name_rows(below, [result.labels[code] for code in codes])
    below.set(xlabel="seconds" if result.rate else "row")
    if len(codes):
        axes.figure.legend(*below.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)


@chart
def _trade_chart(axes: Axes, result: EventEvaluation, noun: str) -> None:
    points: dict[tuple[float, int], list[float]] = {}
    curve = dict(sorted({**result.curve, result.threshold: result.scores}.items()))
    places = {
        threshold: (false_rate(scores.counts[2], scores.rows, result.rate)[0], scores.counts[1])
        for threshold, scores in curve.items()
    }
    for threshold, place in places.items():
        points.setdefault(place, []).append(threshold)
    axes.plot(*zip(*places.values(), strict=True), "o-", color=BLUE, markersize=4, linewidth=1, clip_on=False)
    axes.plot(*places[result.threshold], "o", color=RED, fillstyle="none", markersize=11, clip_on=False)
    for place, thresholds in points.items():
        text = " to ".join(dict.fromkeys(f"{threshold:g}" for threshold in (thresholds[0], thresholds[-1])))
        axes.annotate(text, place, xytext=(7, 6), textcoords="offset points", color="#4a5563")
    most_false, most_missed = (1.15 * max(*values, 1) for values in zip(*points, strict=True))
    axes.set(xlim=(0, most_false), ylim=(0, most_missed), ylabel=f"missed, of {len(result.scores.found_by):,}")
    axes.set(xlabel=f"false {noun} {false_rate(0, 1, result.rate)[1]}")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
