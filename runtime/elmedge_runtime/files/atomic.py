"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import sys
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once the block has ended without an error."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe has no old contents to protect, and must not be renamed over.
        with open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    # File systems limit a name's bytes, not its characters.
    stem = os.fsencode(target.name)[:100].decode(sys.getfilesystemencoding(), "ignore")
    temporary = target.with_name(f".{stem}.{uuid.uuid4().hex[:8]}.part")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                _copy_access(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = os.fspath(path)
        raise
    finally:
        if temporary.exists():
            temporary.unlink()


def _copy_access(old: Path, new: Path) -> None:
    """Whoever could read the old file must be able to read the new one: its owner, group, mode and access list."""
    wanted, made = old.stat(), new.stat()
    lost = []
    for what, ids, same in (
        ("group", (-1, wanted.st_gid), wanted.st_gid == made.st_gid),
        ("owner", (wanted.st_uid, -1), wanted.st_uid == made.st_uid),
    ):
        try:
            if not same:  # On Windows, which has no chown, they always are.
                os.chown(new, *ids)
        except OSError:
            lost.append(what)
    shutil.copystat(old, new)
    os.utime(new)
    if lost:
        warnings.warn(
            f"{old} cannot keep its {' and '.join(lost)} ({wanted.st_uid}:{wanted.st_gid}), which only root may give "
            "away. If a service reads it, check that it still can.",
            stacklevel=4,
        )
