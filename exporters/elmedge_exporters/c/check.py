"""Compiling exported C on this machine and running it, in a folder of its own."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np

from elmedge_exporters.c.source import CSource
from elmedge_exporters.parity import ParityError
from elmedge_runtime.arrays import Floats, Ints

_SMALLEST_PROGRAM = "#include <math.h>\n#include <stdio.h>\nint main(void) { return 0; }\n"


class NoCompilerError(Exception):
    """Says why no C program can be built and run here."""


@dataclass(frozen=True, eq=False)
class CRun:
    statuses: Ints  # [n]
    results: Floats
    """[n, k], and then as many lower and upper bounds if the model has them."""
    self_test_failures: int
    fixed: Ints
    """The fused scores [n, k] in integer arithmetic, and otherwise zeros."""
    novelty: Floats
    """[n], or zeros if the model has no unknown guard."""


def split_command(command: str) -> list[str]:
    """A command's words, by the platform's rules: on Windows a backslash parts folders, and escapes nothing."""
    if os.path.isfile(command):
        return [command]
    try:
        words = shlex.split(command, posix=sys.platform != "win32")
    except ValueError as error:
        raise NoCompilerError(f"$CC cannot be split into words ({error})") from None
    return [word.strip('"') for word in words] if sys.platform == "win32" else words


def find_compiler() -> list[str]:
    """The command in $CC, or else the usual compiler, once it has shown that its programs run here."""
    compiler = (
        split_command(os.environ.get("CC", "")) or [name for name in ("cc", "gcc", "clang") if shutil.which(name)][:1]
    )
    if not compiler:
        raise NoCompilerError("no C compiler was found (cc, gcc, clang or $CC)")
    _require_working(tuple(compiler), os.environ.get("PATH"))
    return compiler


@cache
def _require_working(compiler: tuple[str, ...], search_path: str | None) -> None:
    """A compiler that works is probed once. `search_path` is in the cache's key, since it decides what a name runs."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            _build_and_run(Path(folder), compiler, {"smallest.c": _SMALLEST_PROGRAM})
        except (OSError, subprocess.CalledProcessError):
            raise NoCompilerError(f"{shlex.join(compiler)} cannot build a program that runs on this machine") from None


def run_source(code: CSource, compiler: Sequence[str], features: Floats) -> CRun:
    """Run the code on features [n, columns], n > 0, which must be of the type that it takes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "features.bin").write_bytes(features.tobytes())
        sources = {code.header_name: code.header, "model.c": code.source, "check.c": code.check}
        try:
            printed = _build_and_run(folder, compiler, sources)
        except subprocess.CalledProcessError as error:
            raise ParityError(
                f"The C code could not be checked, so nothing was written. {shlex.join(error.cmd)} ended with "
                f"status {error.returncode}. {error.stderr[:2000]}"
            ) from None
        records = np.fromfile(folder / "results.bin").reshape(len(features), -1)
    fixed, results = np.hsplit(records[:, 2:], [cast(int, code.fields["outputs"])])
    return CRun(records[:, 0].astype(np.int64), results, int(printed), fixed.astype(np.int64), records[:, 1])


def _build_and_run(folder: Path, compiler: Sequence[str], sources: dict[str, str]) -> str:
    for name, text in sources.items():
        (folder / name).write_text(text, "utf-8")
    program = str(folder / "program.exe")
    units = [str(folder / name) for name in sources if name.endswith(".c")]
    level = [] if any(word.startswith("-O") for word in compiler) else ["-O2"]
    subprocess.run(
        [*compiler, "-std=c99", *level, *units, "-lm", "-o", program], check=True, capture_output=True, errors="replace"
    )
    return subprocess.run([program], cwd=folder, check=True, capture_output=True, errors="replace").stdout
