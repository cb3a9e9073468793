"""Which files a command's arguments stand for: patterns, pipes, folders, zips and Edge Impulse exports."""

import glob
import os
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from elmedge.data.formats.edge_impulse import MANIFEST, PARTS, export_root, is_export, list_export
from elmedge.data.formats.label_files import label_file_of
from elmedge.data.formats.options import NAME_PARTS, ExportPart, ReadOptions
from elmedge.data.formats.sound import has_sound_suffix
from elmedge.data.formats.source import File, data_files
from elmedge_runtime.errors import DataError

STDIN = "-"
MOST_UNPACKED_BYTES, MOST_UNPACKED_FILES = 2 * 10**9, 200_000
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml", "content.xml"}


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
            if not any(has_sound_suffix(path) or label_file_of(path) for path in found):
                example = Path(pattern) / "*.csv"
                raise DataError(f"{pattern} is a folder. Name its files, or a pattern like '{example}'.")
        if not found:
            raise DataError(f"There is no file {pattern}. Check its name and its folder.")
        for path in found:
            paths.setdefault(os.path.realpath(path), path)
    return list(paths.values())


def find_files(
    patterns: Sequence[str], options: ReadOptions, scratch: Callable[[], Path]
) -> tuple[list[File], list[str]]:
    """The files to read, each once, and notes. Pipes and zips go into new folders, which `scratch` makes."""
    files: dict[str, File] = {}
    notes, label_table = [], None if options.label_from in NAME_PARTS else options.label_from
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
            found, note = _export_files(root, stored, name, options.part)
            notes.append(note)
        else:
            found = [File(Path(file), _name_within(file, stored, name), 0) for file in data_files(stored)]
        if not found:
            raise DataError(f"{name} holds no data files.")
        for file in found:
            if (real := os.path.realpath(file.path)) not in files or file.labels is not None:
                files[real] = replace(file, path=Path(real))
    for real, file in list(files.items()):
        if file.named and (labels := label_file_of(real)):
            files[real] = replace(file, label_file=labels)
    about = {file.label_file for file in files.values()} | {label_table and Path(os.path.realpath(label_table))}
    data = [file for file in files.values() if file.path not in about and not file.name.endswith("Zone.Identifier")]
    return [replace(file, position=position) for position, file in enumerate(data or files.values())], notes


def brings_labels(path: str) -> bool:
    """Whether an argument is an export, or names a recording that has a label file."""
    files = data_files(path) if os.path.isdir(path) else [path, *glob.glob(path)]
    return is_export(path) or any(map(label_file_of, files))


def _name_within(path: str | Path, folder: Path, name: str) -> str:
    return os.path.join(name, os.path.relpath(path, folder))


def _export_files(root: Path, folder: Path, name: str, part: ExportPart) -> tuple[list[File], str]:
    listed = list_export(root, name)
    entries = [entry for entry in listed if entry.part != "post-processing"] or listed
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
    if streams := len(listed) - len(entries):
        which += f". The samples for post-processing, {streams:,}, are passed over"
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
