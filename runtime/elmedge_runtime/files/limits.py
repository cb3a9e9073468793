"""The largest model that is trained or loaded, checked before its memory is taken."""

from __future__ import annotations

from collections.abc import Sequence

MAX_INPUTS = 20_000
MAX_CLASSES = 1_000
MAX_MEMBERS = 128
MAX_NODES = 20_000
MAX_CHANNELS = 100
MIN_WINDOW, MAX_WINDOW, MAX_STRIDE = 8, 8_192, 1_000_000_000
MAX_SOUND_WINDOW = 524_288
MAX_MODEL_BYTES = 1 << 30


def exceeded_limit(inputs: int, outputs: int, nodes: Sequence[int], state_bytes: int = 0) -> str | None:
    """Say which limit a model with `nodes` hidden nodes in each member breaks, if any."""
    size = 8 * sum(nodes) * (inputs + outputs + 1) + state_bytes
    for count, limit, what in (
        (inputs, MAX_INPUTS, "inputs after encoding"),
        (outputs, MAX_CLASSES, "classes or targets"),
        (len(nodes), MAX_MEMBERS, "members"),
        (max(nodes, default=0), MAX_NODES, "nodes in one member"),
    ):
        if count > limit:
            return f"{count:,} {what}, and the limit is {limit:,}"
    if size > MAX_MODEL_BYTES:
        return f"{size / MAX_MODEL_BYTES:.2f} GiB of arrays, and the limit for a model is 1 GiB"
    return None


def exceeded_window_limit(channels: int, length: int, stride: int, sound: bool = False) -> str | None:
    longest = MAX_SOUND_WINDOW if sound else MAX_WINDOW
    if channels > MAX_CHANNELS:
        return f"{channels:,} channels, and the limit is {MAX_CHANNELS}"
    if not MIN_WINDOW <= length <= longest:
        return f"a window of {length:,} samples, and it must have from {MIN_WINDOW} to {longest:,}"
    if not 1 <= stride <= MAX_STRIDE:
        return f"a stride of {stride:,} samples, and it must be from 1 to {MAX_STRIDE:,}"
    return None
