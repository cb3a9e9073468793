/* One turn of the first band's wave, with 14 bits of fraction. */
${tables}

/* The log of each band's share of the power, in the differences of a channel x. */
APART void ${function}(const int16_t *x, int32_t *RESTRICT logs)
{
    enum { BANDS = ${bands}, SIZE = 2 * BANDS, FRAMES = ${frames} };
    int64_t powers[BANDS], total = ${quiet}LL;
    int32_t whole;
    int frame, band, t;
    CLEAR(powers, BANDS);
    for (frame = 0; frame < FRAMES; frame++) {
        const int16_t *start = x + (int32_t)frame * (LENGTH - 1 - SIZE) / (FRAMES > 1 ? FRAMES - 1 : 1);
        int32_t tapered[SIZE];
        for (t = 0; t < SIZE; t++) {
            tapered[t] = ((int32_t)start[t + 1] - start[t]) * (16384 - ${function}_cosines[t]) >> 10;
        }
        for (band = 0; band < BANDS; band++) {
            int64_t real = 0, imaginary = 0;
            unsigned angle = 0;
            for (t = 0; t < SIZE; t++, angle = (angle + (unsigned)band + 1) % SIZE) {
                int32_t value = tapered[t];
                real += (int64_t)value * ${function}_cosines[angle];
                HOLD(value); /* or GCC widens it once for both, and multiplies the long way */
                imaginary += (int64_t)value * ${function}_sines[angle];
            }
            real = (int32_t)(real >> ${shift});
            imaginary = (int32_t)(imaginary >> ${shift});
            powers[band] += real * real + imaginary * imaginary;
        }
    }
    for (band = 0; band < BANDS; band++) total += powers[band];
    whole = whole_log(total) - ${log_bands};
    total = (total >> 12) * ${floor_factor} >> ${floor_bits};
    for (band = 0; band < BANDS; band++) logs[band] = whole_log(powers[band] + total + 1) - whole;
}
