"""The forms that a board's serial output takes. Both command lines read them by these rules."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from elmedge_runtime.model.schema import NUMBER_PATTERN

# What a terminal puts before each line: the Arduino IDE's "10:00:00.000 -> ", PlatformIO's "10:00:00.000 > ",
# and the "[2024-01-31 10:00:00.000] " of Tera Term and minicom. It is when the computer got the line, in bursts, so it
# is no clock of the samples.
_STAMP = r"(?:[0-9-]{10}[ T])?[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.:,][0-9]+)?"
TERMINAL_STAMP = re.compile(rf'(?<![^\r\n",;\t]){_STAMP} ?-?> ?|(?<![^\r\n])\[{_STAMP}\](?![,;]) ?')
_VALUE = rf"{NUMBER_PATTERN}|(?i:[+-]?(?:nan|inf)|ovf)"
_NAME = r"[^\W\d][^:=,;|\t\"{}]{0,60}?"
_UNIT = r" ?(?:[^\W\d]|[%°*/])[^\s:=,;|]{0,9}"
# A word after the number is its unit, unless it is the next name or a part of that.
_PAIR = re.compile(
    rf"[\s,;|>]*({_NAME})\s*[:=]\s*({_VALUE})(?:{_UNIT}(?=\s*[,;|\t]|\s\s|\s*$|\s\S+\s*[:=]))?(?=[\s,;|]|$)"
)
_SPACED_NAME = re.compile(rf"[\s,;|>]*({_NAME})\s*[:=]\s*({_VALUE})(?=[\s,;|]|$)")
# Before the named values may stand a bare number, such as millis(), or a word that they share, as in "Gyro: x=1 y=2".
_LEAD = re.compile(
    rf"\s*(?:(?P<number>{NUMBER_PATTERN})[\s,;|]+|\[?(?P<group>[^\W\d]\w*)[:\]]\s+)(?!(?:{_VALUE})\b)(?={_NAME}[:=])"
)
_COMMENT = re.compile(r'\s*"?(?:#+|%+|//+)\s*')
_HEADING = re.compile(r"(?i)(?:labels|columns|fields|names|format|header)\s*[:=]+\s*")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
BOARD_LOG = re.compile(rf"(?:{_STAMP} ?-?> ?)?[EWIDV] \([0-9:.]+\) [^:\n]+:")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a\x1c-\x1f]")
UNPRINTABLE = re.compile(rf"{_CONTROL.pattern}|[\x7f\udc80-\udcff]")
_MOST_NOISY_LINES = 20
LEAST_TAKE_ROWS = 8
"""Blank lines that come more often than this only space the rows out."""


def begins_with_noise(text: str) -> bool:
    """Whether it starts as a port does while a board boots. UTF-16 has control bytes too, but in every other place."""
    first = text[:64].partition("\n")[0]
    return bool(_CONTROL.search(first)) and not re.search(r"(?:[ -~]\0){3}", first)


def board_lines(text: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, without boot noise, colours and ESP-IDF's log lines. Bytes that are no text are surrogates."""
    noisy = False
    for number, line in enumerate(text, 1):
        noisy = begins_with_noise(line) if number == 1 else noisy and number <= _MOST_NOISY_LINES
        line = UNPRINTABLE.split(line)[-1] if noisy else line
        line = _COLOUR.sub("", line) if "\x1b" in line else line
        if line and not BOARD_LOG.match(line):
            yield number, line


def labelled_values(line: str) -> dict[str, str] | None:
    """The values of a line like "x:1.0,y:2.0" or "Temp = 21.5 C", by name. None for any other line."""
    values: dict[str, str] = {}
    at, line, group = 0, line.replace('"', "").rstrip(" \t\r\n,;|"), ""
    if lead := _LEAD.match(line):
        at, group = lead.end(), lead["group"] or ""
        values = {"column1": lead["number"]} if lead["number"] else {}
    while at < len(line):
        found, bare = _PAIR.match(line, at), _SPACED_NAME.match(line, at)
        # In "Accel X: 1 Accel Y: 2", the second "Accel" starts a name, as the first did.
        if bare and " " in bare[1] and re.match(rf"\s+{_NAME} \S+\s*[:=]", line[bare.end() :]):
            unit = line[bare.end() : found.end()].strip() if found else ""
            found = found if unit and not unit.isalpha() else bare
        if not found:
            return None
        # In "Accel X: 1, Y: 2", the Y is the accelerometer's, and another line may have the gyroscope's.
        sensor, _, axis = next(reversed(values), "").rpartition(" ")
        name = f"{group or (sensor if len(axis) == len(found[1]) == 1 else '')} {found[1]}".strip()
        if name in values:
            return None
        values[name], at = "" if found[2].lower() == "ovf" else found[2], found.end()
    return values or None


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def uncommented(line: str) -> str:
    """A header that was written as a comment, such as "# Labels: x y z", as its names alone."""
    mark = _COMMENT.match(line)
    # "#" and "# of rooms" are names too.
    if not mark or re.match(r'[,;|"]|of\b|$', line[mark.end() :]) or line.startswith("#\t"):
        return line
    heading = _HEADING.match(line, mark.end())
    return ('"' if '"' in mark[0] else "") + line[(heading or mark).end() :]
