"""A model for sound as firmware runs it, on an emulated Cortex-M4F: a stream that is given blocks of int16 samples."""

import re
from dataclasses import dataclass

import numpy as np

from tests.devices.cortex_m import Run, Subject

_BLOCK = 160  # 10 ms at 16 kHz
_FIRMWARE = """\
#include "{name}.c"

{name}_stream stream;

int subject(const int16_t *samples, float *results)
{{
    int status = {NAME}_NOT_READY;
    for (int first = 0; first < {NAME}_STRIDE; first += {block}) {{
        const int left = {NAME}_STRIDE - first;
        const int answer = {name}_push_block(&stream, samples + first, left < {block} ? left : {block}, results);
        status = answer == {NAME}_NOT_READY ? status : answer;
    }}
    return status;
}}
"""


@dataclass(frozen=True)
class Hearing:
    run: Run
    """With a row for each stride of the sound."""
    flash: int
    stream_bytes: int

    @property
    def answers(self):
        return self.run.results[self.run.statuses >= 0]


def hear(source, schema, samples, flags=("-O2",)):
    """Run the exported `source` on int16 samples [n], as far as they fill whole strides."""
    name, stride = source.stem, schema.window.stride
    firmware = source.with_name("firmware.c")
    firmware.write_text(_FIRMWARE.format(name=name, NAME=name.upper(), block=_BLOCK))
    subject = Subject(firmware, flags=flags)
    strides = np.ascontiguousarray(samples[: len(samples) // stride * stride]).reshape(-1, stride)
    # As --max-flash counts it: with all that firmware may call, but for the self-test and the guard.
    called = set(re.findall(rf"\b({name}_\w+)\(", source.with_suffix(".h").read_text("utf-8")))
    flash = subject.size(libraries=True, also=sorted(called - {f"{name}_self_test", f"{name}_check"})).flash
    return Hearing(subject.run(strides, schema.n_outputs), flash, subject.symbol_bytes("stream"))
