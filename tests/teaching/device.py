"""A teachable classifier's C export, built for this machine and called through ctypes."""

import ctypes
import subprocess

import numpy as np

import elmedge
from tests.c.cases import STRICT

_LOOPS = """
#include "wand.c"
long state_bytes(void);
int teach_rows(wand_state *state, const float *rows, long count, long repeats, int class_index);
long state_bytes(void) { return (long)sizeof(wand_state); }
int teach_rows(wand_state *state, const float *rows, long count, long repeats, int class_index)
{
    int error = 0;
    for (long i = 0; i < count * repeats && !error; i++) {
        error = wand_teach(state, rows + i % count * FEATURES, class_index);
    }
    return error;
}
"""


class Device:
    """`state` is the struct's bytes."""

    def __init__(self, fitted, folder, **options):
        folder.mkdir(exist_ok=True)
        elmedge.export(fitted, folder / "wand.c", **options)
        (folder / "loops.c").write_text(_LOOPS)
        command = ["gcc", "-std=c99", *STRICT, "-O2", "-shared", "-fPIC", "loops.c", "-lm", "-o", "wand.so"]
        subprocess.run(command, cwd=folder, check=True)
        self.library, model = ctypes.CDLL(str(folder / "wand.so")), getattr(fitted, "model_", fitted)
        self._classes, self._guarded = model.schema.n_outputs + model.teaching.spare, model.novelty is not None
        self.state = np.zeros(self.library.state_bytes(), np.uint8)
        self.init()

    def init(self):
        return self.library.wand_init(self.state.ctypes)

    def teach(self, rows, index, repeats=1):
        rows, counts = np.ascontiguousarray(rows, np.float32), map(ctypes.c_long, (len(rows), repeats))
        return self.library.teach_rows(self.state.ctypes, rows.ctypes, *counts, int(index))

    def answer(self, rows):
        """What each call returned [n], the probabilities [n, classes + spare] and the novelty [n]."""
        probabilities, novelty = np.empty((len(rows), self._classes), np.float32), np.zeros((len(rows), 1), np.float32)
        classify = self.library.wand_classify_novelty if self._guarded else self.library.wand_classify
        named = [
            classify(self.state.ctypes, row.ctypes, given.ctypes, strangeness.ctypes)
            for row, given, strangeness in zip(np.ascontiguousarray(rows, "f4"), probabilities, novelty, strict=True)
        ]
        return np.array(named), probabilities, novelty[:, 0]
