"""Which files a command's arguments stand for: patterns, pipes, folders, zips and Edge Impulse exports."""

import glob
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from elmedge.data.formats.edge_impulse import MANIFEST, PARTS, export_root, is_export, list_export
from elmedge.data.formats.options import ExportPart
from elmedge.data.formats.sound import has_sound_suffix
from elmedge.data.formats.source import File
from elmedge_runtime.errors import DataError

STDIN = "-"
MOST_UNPACKED_BYTES, MOST_UNPACKED_FILES = 2 * 10**9, 200_000
_ABOUT_DATA = re.compile(r"(?i)(readme|licen[cs]e)(\..*)?|.*\.(md|pdf|png|jpe?g)|thumbs\.db|desktop\.ini")
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml", "content.xml"}


def data_files(folder: str | Path) -> list[str]:
    """All the files in and below a folder, but for hidden ones and those that describe the data."""
    found = filter(os.path.isfile, glob.glob(os.path.join(glob.escape(str(folder)), "**", "*"), recursive=True))
    return sorted(path for path in found if not _ABOUT_DATA.fullmatch(os.path.basename(path)))


def expand(patterns: Sequence[str]) -> list[str]:
    """Every file that the arguments could make a command read."""
    return [file for path in _matches(patterns) for file in (data_files(path) if os.path.isdir(path) else [path])]


def _matches(patterns: Sequence[str]) -> list[str]:
    """The files and exports that the arguments name, each once. A name that exists is never taken for a pattern."""
    paths: dict[str, str] = {}
    for pattern in patterns:
        if pattern == STDIN or os.path.exists(pattern):
            found = [pattern]
        else:
            found = [path for path in sorted(glob.glob(pattern, recursive=True)) if not os.path.isdir(path)]
        if os.path.isdir(pattern) and not is_export(pattern):
            found = data_files(pattern)
            if not any(map(has_sound_suffix, found)):
                example = Path(pattern) / "*.csv"
                raise DataError(f"{pattern} is a folder. Name its files, or a pattern like '{example}'.")
        if not found:
            raise DataError(f"There is no file {pattern}. Check its name and its folder.")
        for path in found:
            paths.setdefault(os.path.realpath(path), path)
    return list(paths.values())


def find_files(patterns: Sequence[str], part: ExportPart, scratch: Callable[[], Path]) -> tuple[list[File], list[str]]:
    """The files to read, each once, and notes. Pipes and zips go into new folders, which `scratch` makes."""
    files: dict[str, File] = {}
    notes = []
    for path in _matches(patterns):
        name = "Standard input" if path == STDIN else path
        is_stored = path != STDIN and (os.path.isfile(path) or os.path.isdir(path))
        stored = Path(path) if is_stored else _spool(path, scratch() / "piped")
        if stored.name == MANIFEST:
            stored, name = stored.parent, os.path.dirname(name) or "."
        elif stored.is_file() and zipfile.is_zipfile(stored):
            stored = _unpack(stored, name, scratch)
        if not stored.is_dir():
            found = [File(stored, name, 0, named=is_stored)]
        elif (root := export_root(stored)) is not None:
            found, note = _export_files(root, stored, name, part)
            notes.append(note)
        else:
            found = [File(Path(file), _name_within(file, stored, name), 0) for file in data_files(stored)]
        if not found:
            raise DataError(f"{name} holds no data files.")
        for file in found:
            if (real := os.path.realpath(file.path)) not in files or file.labels is not None:
                files[real] = replace(file, path=Path(real))
    return [replace(file, position=position) for position, file in enumerate(files.values())], notes


def _name_within(path: str | Path, folder: Path, name: str) -> str:
    return os.path.join(name, os.path.relpath(path, folder))


def _export_files(root: Path, folder: Path, name: str, part: ExportPart) -> tuple[list[File], str]:
    entries = list_export(root, name)
    # A sample that is in neither part is left to the uploader to place, so it has never been held out.
    chosen = [entry for entry in entries if (entry.part if entry.part in PARTS else "training") == part]
    if not chosen:
        chosen, which = entries, f"it has no {part} part, so all its {len(entries):,} samples are read"
    elif others := len(entries) - len(chosen):
        other = "`evaluate` scores" if part == "training" else "`train` learns from"
        which = f"reading its {part} part, of {len(chosen):,} samples. {other} the other {others:,}"
    else:
        which = f"reading its {part} part, of {len(chosen):,} samples. It has no other"
    files = [
        File(entry.path, _name_within(entry.path, folder, name), 0, labels=entry.labels, exported=True)
        for entry in chosen
    ]
    return files, f"{name} is an Edge Impulse export: {which}."


def _spool(path: str, copy: Path) -> Path:
    """A pipe gives its bytes once, and training reads them several times."""
    with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as pipe, open(copy, "wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def _unpack(path: Path, name: str, scratch: Callable[[], Path]) -> Path:
    """The folder of a zip's files. A workbook is a zip too, and stays as it is."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
                return path
            size = sum(member.file_size for member in members)  # zipfile reads no more than a member declares.
            if size > MOST_UNPACKED_BYTES or len(members) > MOST_UNPACKED_FILES:
                raise DataError(
                    f"{name} unpacks to {size:,} bytes in {len(members):,} files, and the limits are "
                    f"{MOST_UNPACKED_BYTES:,} bytes and {MOST_UNPACKED_FILES:,} files. Unpack it, and give the folder."
                )
            archive.extractall(folder := scratch())
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"{name} is a zip that cannot be unpacked ({error}). Unpack it, or copy it again.") from None
    return folder
