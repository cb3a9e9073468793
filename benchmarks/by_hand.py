"""The usual way to a gesture model: features made by hand under emlearn's random forest, on an emulated Cortex-M4F."""

from contextlib import chdir

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from elmedge_exporters.writing.c_text import number_literals
from tests.devices.cortex_m import Subject

TREES, BANDS = 30, 16
SUBJECT = """
#include <math.h>
#include "peer.h"
static const float cosines[] = {COSINES}, sines[] = {SINES};

static void describe(const float *x, float *out)
{
    float mean = 0, m2 = 0, m3 = 0, m4 = 0, least = x[0], greatest = x[0], re[SIZE], im[SIZE];
    for (int t = 0; t < LENGTH; t++) {
        mean += x[t];
        least = x[t] < least ? x[t] : least;
        greatest = x[t] > greatest ? x[t] : greatest;
    }
    mean /= LENGTH;
    for (int t = 0; t < SIZE; t++) {
        const float d = t < LENGTH ? x[t] - mean : 0;
        m2 += d * d, m3 += d * d * d, m4 += d * d * d * d, re[t] = d, im[t] = 0;
    }
    const float variance = m2 / LENGTH + 1e-12f, deviation = sqrtf(variance);
    *out++ = mean, *out++ = deviation, *out++ = least, *out++ = greatest;
    *out++ = m3 / LENGTH / variance / deviation, *out++ = m4 / LENGTH / variance / variance;
    for (int half = SIZE / 2; half; half /= 2) { /* A radix-2 FFT, which leaves its bins in bit-reversed order. */
        for (int k = 0; k < half; k++) {
            const float c = cosines[k * (SIZE / 2 / half)], s = sines[k * (SIZE / 2 / half)];
            for (int a = k, b = k + half; a < SIZE; a += 2 * half, b += 2 * half) {
                const float r = re[a] - re[b], i = im[a] - im[b];
                re[a] += re[b], im[a] += im[b], re[b] = r * c + i * s, im[b] = i * c - r * s;
            }
        }
    }
    for (int band = 0, at = 0; band < BANDS; band++) {
        float power = 1e-9f;
        for (int bin = 0; bin < SIZE / 2 / BANDS; bin++) {
            int bit = SIZE / 2;
            for (; at & bit; bit /= 2) at ^= bit;
            at |= bit;
            power += re[at] * re[at] + im[at] * im[at];
        }
        *out++ = logf(power);
    }
}

int subject(const float *window, float *unused)
{
    float features[CHANNELS * (6 + BANDS)];
    for (int c = 0; c < CHANNELS; c++) describe(window + c * LENGTH, features + c * (6 + BANDS));
    return peer_predict(features, CHANNELS * (6 + BANDS));
}
"""


def fft_size(length):
    return max(2 * BANDS, 1 << (length - 1).bit_length())


def features_of(windows):
    """Each channel's mean, deviation, extremes, skew, kurtosis and 16 spectral bands, as the C gives them."""
    n, channels, length = windows.shape
    centred = windows - windows.mean(axis=2, keepdims=True)
    variance = (centred**2).mean(axis=2) + 1e-12
    shape = [(centred**power).mean(axis=2) / variance ** (power / 2) for power in (3, 4)]
    moments = np.stack([windows.mean(axis=2), np.sqrt(variance), windows.min(axis=2), windows.max(axis=2), *shape], 2)
    power = np.abs(np.fft.rfft(centred, fft_size(length))[..., 1:]) ** 2
    bands = np.log(power.reshape(n, channels, BANDS, -1).sum(axis=3) + 1e-9)
    return np.concatenate([moments, bands], axis=2).reshape(n, -1)


def forest_figures(x_train, y_train, x_test, y_test, seed, folder):
    """Its accuracy in percent, and the instructions and bytes of flash of its C, features included."""
    with np.errstate():  # Importing it makes NumPy raise on underflow.
        import emlearn

    (_, channels, length), size = x_train.shape, fft_size(x_train.shape[2])
    classes, codes = np.unique(y_train, return_inverse=True)
    forest = RandomForestClassifier(TREES, random_state=seed).fit(features_of(x_train.astype(float)), codes)
    answers = forest.predict(features_of(x_test.astype(float)))
    with chdir(folder):  # emlearn builds in the working folder.
        emlearn.convert(forest, method="inline", dtype="float").save(name="peer", file="peer.h")
    text, angles = SUBJECT, 2 * np.pi / size * np.arange(size // 2)
    for name, wave in (("COSINES", np.cos), ("SINES", np.sin)):
        text = text.replace(name, ", ".join(number_literals(wave(angles).astype(np.float32))))
    (folder / "subject.c").write_text(text)
    macros = [f"-DCHANNELS={channels}", f"-DLENGTH={length}", f"-DSIZE={size}", f"-DBANDS={BANDS}"]
    subject = Subject(folder / "subject.c", flags=["-O2", f"-I{emlearn.includedir}", *macros])
    run = subject.run(x_test[:20].reshape(20, -1).astype(np.float32), 1)
    assert np.mean(run.statuses == answers[:20]) >= 0.9, "The C's features are not those that the forest learned."
    return 100 * np.mean(classes[answers] == y_test), run.instructions.max(), subject.size(libraries=True).flash
