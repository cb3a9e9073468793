"""Events in words and tables, for the terminal and the page alike."""

import math
from collections.abc import Mapping
from typing import Any

from elmedge.evaluation.events import EventEvaluation
from elmedge.events.bounds import CONFIDENCE, upper_bound
from elmedge.events.rates import DEFAULT_FALSE_PER_HOUR, NOISE_DB
from elmedge.reports import Listing
from elmedge.reports.wording import rounded
from elmedge_runtime.model.fields import Document

_ROWS_FOR_A_RATE = 10_000
_SAME_SPEAKERS = "under them. Their speakers may have been learned too: to hold out speakers, give --group-from."
_DELAYS = {"delay_from_end": "a short event's end", "delay_from_start": "a lasting one's start"}


def false_rate(false: float, rows: int, rate: float) -> tuple[float, str]:
    """How often false events come, and in what."""
    if rate:
        return false * rate * 3600 / max(rows, 1), "an hour"
    return false * _ROWS_FOR_A_RATE / max(rows, 1), f"in {_ROWS_FOR_A_RATE:,} rows"


def describe_false(false: int, rows: int, rate: float) -> str:
    """A count of false events, with their rate and the bound on it that so many rows support."""
    (often, unit), (most, _) = false_rate(false, rows, rate), false_rate(upper_bound(false), rows, rate)
    seen = f"{rounded(often, 2)} {unit}, and " if false else ""
    bound = f"under {rounded(most, 2)} {unit} with {CONFIDENCE:.0%} confidence"
    return f"{false:,} false in {duration(rows, rate)} ({seen}{bound})"


def duration(rows: int, rate: float) -> str:
    if not rate:
        return f"{rows:,} rows"
    seconds = rows / rate
    return f"{seconds / 60:,.0f} minutes" if seconds >= 120 else f"{seconds:.3g} s"


def describe_events(facts: Mapping[str, int], rate: float, noun: str) -> list[str]:
    """From what EventScores.facts gives."""
    found, missed, false, rows = (facts[key] for key in ("found", "missed", "false", "rows"))
    counts = describe_false(false, rows, rate)
    if found + missed:
        counts = (
            f"{found:,} found, {missed:,} missed, and {counts}. F1 is {2 * found / (2 * found + missed + false):.1%}"
        )
    lines = [f"{noun}: {counts}."]
    delays = [
        f"{duration(abs(facts[key]), rate)} {'before' if facts[key] < 0 else 'after'} {origin}"
        for key, origin in _DELAYS.items()
        if key in facts
    ]
    if delays:
        lines.append(f"The median delay is {', and '.join(delays)}.")
    if facts.get("unlabelled"):
        lines.append(f"Another {facts['unlabelled']:,} came in stretches with no label, and are not counted.")
    return lines


def describe_trigger(document: Document) -> list[str]:
    """A model's event settings, and what they gave in its folds. Loading checks nothing in `training`."""
    if not (rule := document.get("events")):
        return []
    window, lines = document.get("window", {}), []
    noun = "alarm" if document["task"] == "anomaly" else "event"
    settings = f"a smoothing of {rule['smoothing']:g}, a threshold of {rule['threshold']:g}"
    lines.append(f"An {noun} has {settings} and a hold-off of {rule['hold_off']:,}.")
    match document.get("training", {}).get("validation"):
        case {"events": {"found": _, "missed": _, "false": _, "rows": _} as facts} if all(
            type(count) is int and abs(count) < 1e15 and (count >= 0 or key in _DELAYS) for key, count in facts.items()
        ):
            lines += describe_events(facts, window.get("rate", 0.0), "Events in the held-out streams that chose those")
    match document.get("training", {}).get("validation"):
        case {"score": float(found), "words": {"missed_in_noise": float(missed), "groups": int(groups)}}:
            lines.append(
                f"Held-out words missed: {1 - found:.1%} in quiet, and {missed:.1%} with the background {NOISE_DB} dB "
                + (
                    f"under them. Those were other speakers, if the {groups:,} groups are."
                    if groups
                    else _SAME_SPEAKERS
                )
            )
    match document.get("training", {}).get("validation"), window.get("rate"):
        case {"false_per_hour": float(asked)}, _:
            lines.append(f"The threshold was set for {asked:g} false an hour, on background that was held out.")
        case {"background": int(rows)}, float(rate) if 0 <= rows < 3600 * rate / DEFAULT_FALSE_PER_HOUR:
            needed = math.ceil(60 / DEFAULT_FALSE_PER_HOUR - rows / rate / 60)
            lines.append(f"To set the threshold for a rate of false events, bring {needed} more minutes of background.")
    return lines


def event_lines(result: EventEvaluation) -> list[str | Listing]:
    noun = "Alarms" if result.schema.task == "anomaly" else "Events"
    lines: list[str | Listing] = [*describe_events(result.scores.facts(), result.rate, noun)]
    if len(result.by_class()) > 1:
        lines += ["", event_listing(result)]
    trade = f"The threshold is {result.threshold:g}. To trade misses for false ones, give --min-confidence:"
    return [*lines, "", trade, threshold_listing(result)]


def event_listing(result: EventEvaluation) -> Listing:
    return _listing(result.by_class(), "event")


def threshold_listing(result: EventEvaluation) -> Listing:
    return _listing(result.summary()["thresholds"], "threshold")


def _listing(entries: list[dict[str, Any]], first: str) -> Listing:
    counts = ("found", "missed", "false")
    rows = [(str(entry[first]), *(f"{entry[count]:,}" for count in counts)) for entry in entries]
    return Listing((first, *counts), rows, range(1, 4))
