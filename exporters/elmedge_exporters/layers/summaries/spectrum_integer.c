/* ---- A spectrum ---- */

/* One turn of the first band's wave, with 14 bits of fraction. */
${tables}

/* The log of each band's share of the power, in the differences of a channel. */
NOINLINE void ${function}(const struct window *window, int channel, int32_t *RESTRICT logs)
{
    const int bands = ${bands}, size = ${size}, frames = ${frames};
    int64_t powers[${bands}], total = ${quiet}LL;
    int32_t held = 0;
    CLEAR(int64_t, powers, bands);
    for (int frame = 0, start = 0; frame < frames; frame++) {
        int32_t x[${size + 1}];
        read_samples(window, channel, start, size + 1, held, x);
%% if frames > 1
        const int next = (int)((int32_t)(frame + 1) * ${room} / ${frames - 1});
        held = x[next - start - 1];
        start = next;
%% endif
        for (int t = 0; t < size; t++) {
            x[t] = (x[t + 1] - x[t]) * (16384 - ${function}_cosines[t]) >> 10;
        }
        for (int band = 0; band < bands; band++) {
            int64_t real = 0, imaginary = 0;
            unsigned angle = 0;
            for (int t = 0; t < size; t++, angle = (angle + (unsigned)band + 1) % ${size}u) {
                int32_t value = x[t];
                real += (int64_t)value * ${function}_cosines[angle];
                IN_REGISTER(value); /* or GCC widens it once for both, and multiplies the long way */
                imaginary += (int64_t)value * ${function}_sines[angle];
            }
            real = (int32_t)(real >> ${shift});
            imaginary = (int32_t)(imaginary >> ${shift});
            powers[band] += real * real + imaginary * imaginary;
        }
    }
    for (int band = 0; band < bands; band++) {
        total += powers[band];
    }
    const int32_t log_mean = integer_log(total) - ${log_bands};
    const int64_t least = ((total >> 12) * ${floor_factor} >> ${floor_bits}) + 1;
    for (int band = 0; band < bands; band++) {
        logs[band] = integer_log(powers[band] + least) - log_mean;
    }
}
