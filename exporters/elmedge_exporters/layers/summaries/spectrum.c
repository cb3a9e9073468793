/* ---- A spectrum ---- */

/* Of one step of each band's wave, from the constant band on. */
${tables}

/* The log of each band's share of the power, in the differences of a channel. */
NOINLINE void ${function}(const struct window *window, int channel, float *RESTRICT logs)
{
    const int bands = ${bands}, size = ${size}, frames = ${frames};
    float held = 0.0f, total = 0.0f;
    CLEAR(float, logs, bands);
    for (int frame = 0, start = 0; frame < frames; frame++) {
        float x[${size + 1}];
        read_samples(window, channel, start, size + 1, held, x);
%% if frames > 1
        const int next = (int)((int32_t)(frame + 1) * ${room} / ${frames - 1});
        held = x[next - start - 1];
        start = next;
%% endif
        for (int t = 0; t < size; t++) {
            x[t] = (x[t + 1] - x[t]) * (1.0f - ${function}_cosines[t <= bands ? t : size - t]);
        }
        for (int band = 0; band < bands; band += ${together}) {
            /* Horner's rule, which needs no table of whole waves. */
            float real[${together}] = {0.0f}, imaginary[${together}] = {0.0f};
            for (int t = 0; t < size; t++) {
                UNROLLED(lane, ${together}, {
                    const float cosine = ${function}_cosines[1 + band + lane], sine = ${function}_sines[1 + band + lane];
                    const float before = real[lane];
                    real[lane] = multiply_add(before, cosine, multiply_add(-imaginary[lane], sine, x[t]));
                    imaginary[lane] = multiply_add(before, sine, imaginary[lane] * cosine);
                });
            }
            UNROLLED(lane, ${together}, {
                logs[band + lane] += real[lane] * real[lane] + imaginary[lane] * imaginary[lane];
            });
        }
    }
    for (int band = 0; band < bands; band++) {
        total += logs[band];
    }
    const float factor = (float)bands / (total + ${float_literal(quiet_power * 2 * frames * size * size)});
    for (int band = 0; band < bands; band++) {
        logs[band] = logf(logs[band] * factor + ${float_literal(quiet_share)});
    }
}
