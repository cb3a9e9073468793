"""Spelling names, text and numbers in C, so that nothing a user wrote can be read as code."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from elmedge_runtime.arrays import Array
from elmedge_runtime.errors import DataError

C_TYPES = {"float32": "float", "float64": "double"} | {n: f"{n}_t" for n in ("int16", "int32", "uint32", "int64")}
_LONGEST_STRING = 4095  # What C99 obliges a compiler to accept.
# Those of C and POSIX, and those that glibc's, newlib's and Arduino's own headers include. A project's folder
# usually comes before them on the include path.
_SYSTEM_HEADERS = """
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign stdarg stdatomic
    stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar wchar wctype
    aio cpio dirent dlfcn fcntl fmtmsg fnmatch ftw glob grp iconv langinfo libgen libintl monetary mqueue ndbm netdb
    nl_types poll pthread pwd regex sched search semaphore spawn strings syslog tar termios ulimit unistd utime utmpx
    wordexp alloca byteswap elf endian err error features features-time64 getopt ieeefp link malloc memory newlib
    paths reent stdc-predef stdint-gcc syscall syslimits ucontext values wait arduino
"""


def symbol_prefix(path: Path, name: str | None) -> str:
    """What the symbols in the file at `path` begin with: `name`, or else the file's stem."""
    if name is not None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise DataError(f"{name!r} cannot begin a C name. Use ASCII letters, digits and _, with a letter first.")
        return name
    prefix = "_".join(re.findall(r"[A-Za-z0-9]+", path.stem))
    if not prefix:
        raise DataError(f"No C name can be made from the file name {path.name!r}. Give one with --name.")
    return prefix if prefix[0].isalpha() else f"model_{prefix}"


def header_name(path: Path) -> str:
    """The name of the header that goes with `path`. An #include line has no escapes, so some will not do."""
    header = path.with_suffix(".h").name
    if not header.isprintable() or re.search(r"""["'\\]|\?\?""", header):
        raise DataError(f"C cannot include a file named {header!r}. Choose a name without quotes, \\ or ??.")
    if header.lower().removesuffix(".h") in _SYSTEM_HEADERS.split():
        raise DataError(f"A file named {header!r} would hide the system header of that name. Choose another name.")
    return header


def string_literal(text: str) -> str:
    """A literal in plain ASCII whose bytes are the text in UTF-8."""
    if len(utf8(text)) > _LONGEST_STRING:
        raise DataError(f"The name {text[:30]!r}... is longer than a C string's {_LONGEST_STRING:,} bytes. Shorten it.")
    return re.sub(r"[^ -~]", _octal, comment_text(text))


def comment_text(text: str) -> str:
    """The text in quotes, escaped as in a C string, and safe on one line of a comment. Any script stays readable."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    escaped = re.sub(r"(?<=\*)/|/(?=\*)|(?<=\?)\?", _octal, escaped)  # Ends and starts of comments, and trigraphs.
    return '"' + re.sub(r"[^ -~]", lambda match: match[0] if match[0].isprintable() else _octal(match), escaped) + '"'


def number_literals(values: Array) -> list[str]:
    """The shortest literals that give back values [n] exactly, in their own type. Halves are given as bits."""
    values = values.view(np.int16) if values.dtype == np.float16 else values
    if values.dtype.kind in "iu":
        suffix = "u" if values.dtype == np.uint32 else ""
        return [f"{value}{suffix}" for value in values.tolist()]
    suffix = "f" if values.dtype == np.float32 else ""
    with np.printoptions(legacy=False):
        return ["NAN" if value != value else f"{value!s}{suffix}" for value in values]


def braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def numbered(entries: Iterable[str]) -> str:
    """Lines for the header's comment."""
    return "\n".join(f" *   {f'[{i}]':<6} {entry}" for i, entry in enumerate(entries))


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _octal(match: re.Match[str]) -> str:
    # Octal, because a hexadecimal escape would swallow any digits that follow it.
    return "".join(f"\\{byte:03o}" for byte in utf8(match[0]))
