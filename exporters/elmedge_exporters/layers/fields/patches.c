/* ---- The latest frames' cepstra, and patches of them ---- */

#define CEPSTRA ${cepstra}
#define HISTORY_ROW (CEPSTRA + 2) /* a frame's cepstrum, level and weight */
#define HISTORY_ROWS ((int)(sizeof ((${name}_stream *)0)->history / sizeof(float) / HISTORY_ROW))

${tables}

NOINLINE void remember_frame(${name}_stream *stream, const struct frame *frame)
{
    float cepstrum[CEPSTRA];
    CLEAR(float, cepstrum, CEPSTRA);
    /* The even cosines are symmetric about the middle band, and the odd ones antisymmetric. */
    for (int band = 0; band < BANDS / 2; band++) {
        const float low = frame->shape[band], high = frame->shape[BANDS - 1 - band];
        const float sum = low + high + DEPTH, step = low - high;
        const FLASH float *cosine = cepstral_cosines + band * CEPSTRA;
        IN_REGISTER(cosine);
        UNROLLED(i, CEPSTRA, cepstrum[i] = multiply_add(i % 2 ? step : sum, cosine[i], cepstrum[i]));
    }
    stream->newest_row[0] = (int)((unsigned)(stream->newest_row[0] + 1) % HISTORY_ROWS);
    float *row = stream->history + stream->newest_row[0] * HISTORY_ROW;
    UNROLLED(i, CEPSTRA, row[i] = cepstrum[i]);
    row[CEPSTRA] = frame->level;
    row[CEPSTRA + 1] = frame->weight;
}

/* Writes the patch that ended so many frames ago to every TILE-th value. Returns its loudest frame's row. */
NOINLINE const float *cut_patch(const ${name}_stream *stream, int taps, int spacing, int ago, float *values)
{
    const int first = (int)stream->newest_row[0] + HISTORY_ROWS - ago - (taps - 1) * spacing;
    const float *loudest = stream->history + first % HISTORY_ROWS * HISTORY_ROW;
    for (int tap = 0; tap < taps; tap++) {
        const float *row = stream->history + (first + tap * spacing) % HISTORY_ROWS * HISTORY_ROW;
        float *value = values + tap * (CEPSTRA + 1) * TILE;
        UNROLLED(i, CEPSTRA + 1, value[i * TILE] = row[i]);
        loudest = row[CEPSTRA] > loudest[CEPSTRA] ? row : loudest;
    }
    for (int tap = 0; tap < taps; tap++) {
        float *level = values + (tap * (CEPSTRA + 1) + CEPSTRA) * TILE;
        *level = ${float_literal(level_gain)} * greater(*level - loudest[CEPSTRA], -DEPTH);
    }
    return loudest;
}
