"""Which spellings in a column are one category or class, and which only look like it."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from elmedge_runtime.model.schema import fold, listed

_SLIP = 0.2
"""A spelling this much rarer than its twin is taken for a slip of the hand."""


def settle_case(name: str, counts: Counter[str], match_case: bool | None) -> tuple[list[str], list[str]]:
    """The column's distinct values, sorted, and notes on those that differ only slightly.

    With `match_case` None, "OK" joins "ok" if it is much the rarer. Single letters never do: a and A may be classes.
    """
    values, notes = Counter(counts), []
    for usual, *others in _twins(counts, fold) if match_case is not True else ():
        slips = len(usual) > 1 and all(counts[other] <= _SLIP * counts[usual] for other in others)
        if match_case is False or slips:
            values = Counter({value: count for value, count in values.items() if value not in others})
        if match_case is None and slips:
            notes.append(f"In {name!r}, {listed(others)} is read as {usual!r}. --match-case keeps them apart.")
        elif match_case is None and len(usual) > 1:
            notes.append(f"In {name!r}, {listed([usual, *others])} differ only in case. --ignore-case joins them.")
    for usual, *others in _twins(values, _letters):
        rare = [other for other in others if values[other] <= _SLIP * values[usual] and fold(other) != fold(usual)]
        if rare and any(character.isalpha() for character in usual):
            notes.append(
                f"In {name!r}, {listed(rare)} is rare and differs from {usual!r} only in punctuation or the form of "
                "its letters. It is kept as a value of its own; correct the file if they are the same."
            )
    return sorted(values), notes


def _twins(counts: Counter[str], key: Callable[[str], str]) -> Iterable[list[str]]:
    """Groups of two or more spellings with one key, the most frequent first."""
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[key(text)].append(text)
    return (group for group in groups.values() if len(group) > 1)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
