"""What a detector's trial on made-up faults found, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

_FAULTS = {
    "swing": ("swings {:g} times as far", "any swing up to tenfold"),
    "offset": ("is offset by {:g}", "an offset"),
    "tone": ("gains a tone of amplitude {:g}", "a tone"),
    "knocks": ("has knocks that peak at {:g}", "knocks"),
    "dead": ("goes dead", "its going dead"),
}
"""How each is said if it alarms, and if it does not."""


def describe_sensitivity(facts: Mapping[str, Any]) -> list[str]:
    """From facts that may have what FaultTrial.sensitivity gives."""
    if (entries := facts.get("sensitivity")) is None:
        return []
    if not entries:
        return ["", "Made-up faults could not be tried, since nothing in the data moves, or it alarms as it is."]
    lines = ["", "Tried on made-up faults, each of which lasts:"]
    for entry in entries:
        subject = "every column" if entry["column"] is None else repr(entry["column"])
        tried = [(words, entry[fault]) for fault, words in _FAULTS.items() if fault in entry]
        found = _either([found.format(size) for (found, _), size in tried if size])
        missed = _either([missed for (_, missed), size in tried if not size])
        if not found:
            lines.append(f"  In {subject}, it misses {missed}.")
        else:
            lines.append(f"  It alarms when {subject} {found}." + (f" It misses {missed}." if missed else ""))
    return lines


def _either(phrases: Sequence[str]) -> str:
    return f"{', '.join(phrases[:-1])} or {phrases[-1]}" if len(phrases) > 1 else "".join(phrases)
