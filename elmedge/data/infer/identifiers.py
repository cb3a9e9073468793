"""Columns that tell who or which, such as e-mail addresses. As categories, they would be spelt out in every export."""

import re

import numpy as np

from elmedge.data.formats.cells import Cells, is_number_type, matches, trimmed

_OCTET, _HEX = r"(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])", "[0-9A-Fa-f]"
_KINDS = {
    "e-mail addresses": r".*[^\s@]@[^\s@]+\.\pL{2,}.*",
    "URLs": r".*(?:[A-Za-z][A-Za-z0-9+]+://|\bwww\.)\S+.*|[\w.-]+\.(?:com|org|net|edu|gov|io)(?:/\S*)?",
    "MAC addresses": rf"{_HEX}{{2}}(?:[:-]{_HEX}{{2}}){{5}}(?:(?:[:-]{_HEX}{{2}}){{2}})?"
    rf"|{_HEX}{{4}}(?:\.{_HEX}{{4}}){{2}}",
    "IP addresses": rf"{_OCTET}(?:\.{_OCTET}){{3}}(?:[:/][0-9]+)?"
    rf"|\[?(?:(?:{_HEX}{{1,4}}:){{7}}{_HEX}{{1,4}}|[0-9A-Fa-f:]*::[0-9A-Fa-f:.]+)(?:[%/\]]\S*)?",
    "UUIDs": rf"(?:urn:uuid:|\{{)?{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}\}}?|{_HEX}*[A-Fa-f]{_HEX}{{23,}}",
    # With a country code, with an area code in brackets or after a 0, or as North America writes them.
    "phone numbers": r"\+[1-9](?:[ ()/-]{0,2}[0-9]){9,14}|\+[1-9][0-9]{0,2}(?:[ .-][0-9]{1,4}){3,5}"
    r"|(?:\([0-9]{2,5}\) ?|0[0-9]{2,4}[ /-])[0-9]{3,4}[ -]?[0-9]{3,4}|0[0-9](?:[ .-][0-9]{2}){4}"
    r"|0[0-9][ -][0-9]{4}[ -][0-9]{4}|(?:1[ .-])?[0-9]{3}(?:[ -][0-9]{3}[ -]|\.[0-9]{3}\.)[0-9]{4}|[0-9]{3}-[0-9]{4}",
}
_NAMES_A_PHONE = re.compile(
    r"(?i)(?<!micro)(?<!geo)(?<!hydro)phone|(?<![a-z])(?:tel|telefon|mobile|fax|msisdn)(?![a-z])"
)
_DIALLED = r"\+?[0-9(](?:[ ()/-]{0,2}[0-9]){6,14}(?:\.0)?"
_ANY_KIND = "|".join(_KINDS.values())
_CELLS_TO_JUDGE_BY = 200
_LEAST_SHARE = 0.2
"""The other cells may hold words like "unknown"."""


def identifier_kind(name: str, cells: Cells) -> str | None:
    """What kind of identifier the column holds, however often each is repeated; or None."""
    filled = cells.drop_null()
    if not len(filled) or (is_number_type(cells) and not _NAMES_A_PHONE.search(name)):
        return None
    texts = trimmed(filled.take(np.arange(0, len(filled), 1 + len(filled) // _CELLS_TO_JUDGE_BY)))
    if _NAMES_A_PHONE.search(name) and matches(texts, _DIALLED).mean() > 0.8:
        return "phone numbers"
    # Wide tables are nearly all numbers, and a long pattern is slow to compile.
    if matches(texts, r"-?[0-9]*\.?[0-9]*(?:[eE][+-]?[0-9]+)?").all():
        return None
    if matches(texts, _ANY_KIND).mean() < _LEAST_SHARE:
        return None
    return max(_KINDS, key=lambda kind: matches(texts, _KINDS[kind]).sum())
