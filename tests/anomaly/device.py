"""An updatable detector's C export, built for this machine and called through ctypes."""

import ctypes
import subprocess

import numpy as np

from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower

_LOOPS = """
#include "pump.c"
long state_bytes(void) { return sizeof(pump_state); }
/* Returns the last error, or 0. */
int learn_rows(pump_state *state, const feature_type *rows, long count, float keep)
{
    int error = 0, status;
    for (; count--; rows += FEATURES) {
        if (keep < 1 && (status = pump_forget(state, keep)) != 0) error = status;
        if ((status = pump_learn(state, rows)) != 0) error = status;
    }
    return error;
}
void score_rows(const pump_state *state, const feature_type *rows, long count, float *scores, int *statuses)
{
    for (; count--; rows += FEATURES) *statuses++ = pump_score(state, rows, scores++);
}
"""


def write_c(model, folder):
    code = write_source(lower(model), "pump", "pump.h")
    folder.mkdir(exist_ok=True)
    (folder / "pump.h").write_text(code.header)
    (folder / "pump.c").write_text(code.source)
    return code


class Device:
    """`state` is the struct's bytes. Checking it takes most of each call, so a very long run may leave that out."""

    def __init__(self, model, folder, checks_state=True):
        source = write_c(model, folder).source
        if not checks_state:
            (folder / "pump.c").write_text(source.replace("sum ^= (uint32_t)float_bits(&state->numbers[i]);", "break;"))
        (folder / "loops.c").write_text(_LOOPS)
        subprocess.run(
            ["gcc", "-std=c99", "-O2", "-shared", "-fPIC", "loops.c", "-lm", "-o", "pump.so"], cwd=folder, check=True
        )
        self.library, self._type = ctypes.CDLL(str(folder / "pump.so")), lower(model).front.input_type
        self.state = np.zeros(self.library.state_bytes(), np.uint8)
        self.init()

    def init(self):
        return self.library.pump_init(self.state.ctypes)

    def forget(self, keep):
        return self.library.pump_forget(self.state.ctypes, ctypes.c_float(keep))

    def learn(self, rows, keep=1.0):
        rows = np.ascontiguousarray(rows, self._type)
        return self.library.learn_rows(self.state.ctypes, rows.ctypes, ctypes.c_long(len(rows)), ctypes.c_float(keep))

    def answer(self, rows):
        """Scores [n] and what each call returned."""
        rows = np.ascontiguousarray(rows, self._type)
        scores, statuses = np.empty(len(rows), np.float32), np.empty(len(rows), np.intc)
        self.library.score_rows(
            self.state.ctypes, rows.ctypes, ctypes.c_long(len(rows)), scores.ctypes, statuses.ctypes
        )
        return scores, statuses

    def score(self, rows):
        return self.answer(rows)[0]
