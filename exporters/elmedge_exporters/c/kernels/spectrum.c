/* The log of each band's share of the power, in the differences of a channel x. */
APART void ${function}(const float *x, float *RESTRICT logs)
{
    enum { BANDS = ${bands}, SIZE = 2 * BANDS, FRAMES = ${frames}, TOGETHER = ${together} };
    /* Of one step of each band's wave, from the constant band on. */
    static const FLASH float cosines[] = {
${cosines}
    }, sines[] = {
${sines}
    };
    float total = 0.0f;
    int frame, band, t, lane;
    CLEAR(logs, BANDS);
    for (frame = 0; frame < FRAMES; frame++) {
        const float *start = x + (int32_t)frame * (LENGTH - 1 - SIZE) / (FRAMES > 1 ? FRAMES - 1 : 1);
        float tapered[SIZE];
        for (t = 0; t < SIZE; t++) tapered[t] = (start[t + 1] - start[t]) * (1.0f - cosines[t <= BANDS ? t : SIZE - t]);
        for (band = 0; band < BANDS; band += TOGETHER) {
            /* Horner's rule, which needs no table of whole waves. */
            float real[TOGETHER] = {0.0f}, imaginary[TOGETHER] = {0.0f};
            for (t = 0; t < SIZE; t++) {
                UNROLLED
                for (lane = 0; lane < TOGETHER; lane++) {
                    const float c = cosines[1 + band + lane], s = sines[1 + band + lane], was = real[lane];
                    real[lane] = multiply_add(was, c, multiply_add(-imaginary[lane], s, tapered[t]));
                    imaginary[lane] = multiply_add(was, s, imaginary[lane] * c);
                }
            }
            UNROLLED
            for (lane = 0; lane < TOGETHER; lane++) logs[band + lane] += real[lane] * real[lane] + imaginary[lane] * imaginary[lane];
        }
    }
    for (band = 0; band < BANDS; band++) total += logs[band];
    total = BANDS / (total + ${quiet_power}f * (2.0f * FRAMES * SIZE * SIZE));
    for (band = 0; band < BANDS; band++) logs[band] = logf(logs[band] * total + ${quiet_share}f);
}
