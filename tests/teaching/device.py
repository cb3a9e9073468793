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
        error = wand_teach(state, (const void *)(rows + i % count * FEATURES), class_index);
    }
    return error;
}
"""
_STREAM_LOOPS = """
static wand_listener listener;
void begin(void);
int teach_samples(wand_state *state, const sample_type *samples, long count, int class_index);
void hear(const wand_state *state, const sample_type *samples, long count, int *events);
void begin(void) { wand_listener_init(&listener); }
int teach_samples(wand_state *state, const sample_type *samples, long count, int class_index)
{
    static wand_stream stream;
    int lessons = 0;
    wand_stream_init(&stream);
    for (long i = 0; i < count; i++) {
        lessons += wand_push_teach(state, &stream, samples + i * WAND_N_CHANNELS, class_index) == 0;
    }
    return lessons;
}
void hear(const wand_state *state, const sample_type *samples, long count, int *events)
{
    for (long i = 0; i < count; i++) {
        events[i] = wand_listen_classify(state, &listener, samples + i * WAND_N_CHANNELS, 0);
    }
}
"""


class Device:
    """`state` is the struct's bytes."""

    def __init__(self, fitted, folder, optimization="-O0", **options):
        folder.mkdir(exist_ok=True)
        elmedge.export(fitted, folder / "wand.c", **options)
        model = getattr(fitted, "model_", fitted)
        (folder / "loops.c").write_text(_LOOPS + (_STREAM_LOOPS if model.schema.window else ""))
        command = ["gcc", "-std=c99", *STRICT, optimization, "-shared", "-fPIC", "loops.c", "-lm", "-o", "wand.so"]
        subprocess.run(command, cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "wand.so"))
        self._classes, self._guarded = model.schema.n_outputs + model.teaching.spare, model.novelty is not None
        self.state = np.zeros(self.library.state_bytes(), np.uint8)
        self.init()

    def init(self):
        return self.library.wand_init(self.state.ctypes)

    def teach(self, rows, index, repeats=1):
        rows, counts = np.ascontiguousarray(rows, np.float32), map(ctypes.c_long, (len(rows), repeats))
        return self.library.teach_rows(self.state.ctypes, rows.ctypes, *counts, int(index))

    def teach_samples(self, samples, index):
        """Each window of samples [rows, channels], in the export's type. Returns how many were taught."""
        samples = np.ascontiguousarray(samples)
        return self.library.teach_samples(self.state.ctypes, samples.ctypes, ctypes.c_long(len(samples)), int(index))

    def events(self, samples, fresh=True):
        """The class [e] of each event in samples of the export's type, and the row [e] at which it was given."""
        samples, codes = np.ascontiguousarray(samples), np.empty(len(samples), np.intc)
        if fresh:
            self.library.begin()
        self.library.hear(self.state.ctypes, samples.ctypes, ctypes.c_long(len(samples)), codes.ctypes)
        return codes[codes >= 0], np.flatnonzero(codes >= 0)

    def answer(self, rows):
        """What each call returned [n], the probabilities [n, classes + spare] and the novelty [n]."""
        probabilities, novelty = np.empty((len(rows), self._classes), np.float32), np.zeros((len(rows), 1), np.float32)
        classify = self.library.wand_classify_novelty if self._guarded else self.library.wand_classify
        named = [
            classify(self.state.ctypes, row.ctypes, given.ctypes, strangeness.ctypes)
            for row, given, strangeness in zip(np.ascontiguousarray(rows, "f4"), probabilities, novelty, strict=True)
        ]
        return np.array(named), probabilities, novelty[:, 0]
