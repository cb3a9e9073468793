/* Statistics of the mel bands, as frames arrive. The pool has each band's peak and the loudest band's power; then sums
 * over time, of each band's shape, its square, its step and its power; and of the weight, the level's step and the
 * loudest band's power. */
NOINLINE void ${layer}_add_frame(${name}_stream *stream, const struct frame *frame)
{
    const int open = windows_with(stream, 2);
    const float weight = frame->weight;
    float steps[BANDS + 1], *before = stream->${layer}_logs;
    for (int band = 0; band <= BANDS; band++) {
        const float now = band < BANDS ? frame->shape[band] + frame->level : frame->level;
        const float step = absolute(now - before[band]);
        steps[band] = weight * (step < DEPTH ? step : DEPTH);
        before[band] = now;
    }
    for (int later = 0; later < open; later++) {
        float *peaks = pool_of(stream, later) + ${layer | upper}_POOL, *sums = peaks + BANDS + 1;
        for (int band = 0; band < BANDS; band++) {
            const float shape = frame->shape[band] + DEPTH / 2, power = frame->power[band];
            peaks[band] = greater(peaks[band], power);
            sums[band] += weight * shape;
            sums[BANDS + band] += weight * shape * shape;
            sums[2 * BANDS + band] += steps[band];
            sums[3 * BANDS + band] += power;
        }
        peaks[BANDS] = greater(peaks[BANDS], frame->loudest);
        sums[4 * BANDS] += weight;
        sums[4 * BANDS + 1] += steps[BANDS];
        sums[4 * BANDS + 2] += frame->loudest;
    }
}
