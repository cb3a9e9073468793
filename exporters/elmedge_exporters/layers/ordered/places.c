/* ---- Places: pairs of frames, as cepstra of the bands' fourth roots ---- */

#define ROOT_CEPSTRA ${cepstra}
#define TAPS ${taps} /* places in a patch */
#define PLACE_ROW (ROOT_CEPSTRA + 1) /* a place's cepstrum and its peak */
#define PLACE_ROWS (TAPS + TILE - 1)

${tables}

/* A window ends with the second frame of a place. */
INLINE int ends_a_place(const ${name}_stream *stream)
{
    return (WINDOW_FRAMES - stream->age) % 2 == 0;
}

NOINLINE void remember_place(${name}_stream *stream, const struct frame *frame)
{
    if (!ends_a_place(stream)) {
        LOOPED(band, BANDS, stream->half_place[band] = frame->power[band]);
        return;
    }
    float cepstrum[ROOT_CEPSTRA], peak = 0.0f;
    CLEAR(float, cepstrum, ROOT_CEPSTRA);
    for (int band = 0; band < BANDS; band++) {
        const float root = sqrtf(sqrtf(stream->half_place[band] + frame->power[band]));
        const FLASH float *cosine = root_cosines + band * ROOT_CEPSTRA;
        IN_REGISTER(cosine);
        UNROLLED(i, ROOT_CEPSTRA, cepstrum[i] = multiply_add(root, cosine[i], cepstrum[i]));
        peak = greater(peak, root);
    }
    stream->newest_place[0] = (int)((unsigned)(stream->newest_place[0] + 1) % PLACE_ROWS);
    float *row = stream->places + stream->newest_place[0] * PLACE_ROW;
    UNROLLED(i, ROOT_CEPSTRA, row[i] = cepstrum[i]);
    row[ROOT_CEPSTRA] = peak;
}

/* Writes the patch that ended so many places ago to every TILE-th value. */
NOINLINE void cut_places(const ${name}_stream *stream, int ago, float *values)
{
    const int first = (int)stream->newest_place[0] + PLACE_ROWS - ago - (TAPS - 1);
    float peak = 1e-30f;
    LOOPED(tap, TAPS, peak = greater(peak, stream->places[(first + tap) % PLACE_ROWS * PLACE_ROW + ROOT_CEPSTRA]));
    const float scale = 1.0f / peak;
    for (int tap = 0; tap < TAPS; tap++, values += ROOT_CEPSTRA * TILE) {
        const float *row = stream->places + (first + tap) % PLACE_ROWS * PLACE_ROW;
        UNROLLED(i, ROOT_CEPSTRA, values[i * TILE] = scale * row[i]);
    }
}
