/* ---- Random filters ---- */

#define TAPS ${taps}
#define MIXED ${mixed}
#define RAMPS ${ramps}
#define BLOCK GAP /* responses that are computed side by side */
#define BLOCKS ((LENGTH + BLOCK - 1) / BLOCK)
#define FAR_BELOW (-3.0e6f) /* any response, and far from a power of 2, so that both ends of a ramp round alike */

struct filter {
    float gain, knots[RAMPS + 1];
    int16_t dilation;
    int8_t taps[TAPS], channels[MIXED]; /* channels count from 1, are negative to subtract, and 0 for none */
};

/* A filter's ramps, each the mean over time of clip(response - knot, -1, 1), and then its squashed peak. */
static void filter_nodes(const FLASH struct filter *filter, const float *inputs, float *RESTRICT nodes)
{
    const float *rows[MIXED];
    float weights[MIXED][TAPS], sums[RAMPS][PARTS] = {{0.0f}}, peaks[PARTS];
    int mixed = 0, first, i, tap, ramp, lane, part;
    for (i = 0; i < MIXED; i++) {
        const int channel = filter->channels[i];
        if (!channel) continue;
        for (tap = 0; tap < TAPS; tap++) weights[mixed][tap] = (channel < 0 ? -filter->gain : filter->gain) * filter->taps[tap];
        rows[mixed++] = channel_of(inputs, (channel < 0 ? -channel : channel) - 1);
    }
    for (part = 0; part < PARTS; part++) peaks[part] = FAR_BELOW;
    for (first = 0; first < LENGTH; first += BLOCK) {
        float z[BLOCK];
        UNROLLED
        for (lane = 0; lane < BLOCK; lane++) z[lane] = 0.0f;
        for (i = 0; i < mixed; i++) {
            int at = first - TAPS / 2 * filter->dilation;
            for (tap = 0; tap < TAPS; tap++, at += filter->dilation) {
                const float *x;
                if (at <= -BLOCK || at >= LENGTH) continue;
                x = rows[i] + at;
                HOLD(x);
                UNROLLED
                for (lane = 0; lane < BLOCK; lane++) z[lane] = multiply_add(weights[i][tap], x[lane], z[lane]);
            }
        }
        if (first + BLOCK > LENGTH) {
            UNROLLED
            for (lane = 0; lane < BLOCK; lane++) z[lane] = lane < LENGTH % BLOCK ? z[lane] : FAR_BELOW;
        }
        for (ramp = 0; ramp < RAMPS; ramp++) {
            /* |u + 1| - |u - 1| is twice the clipped u, with no branch. */
            const float low = filter->knots[ramp] - 1.0f, high = filter->knots[ramp] + 1.0f;
            for (part = 0; part < PARTS; part++) {
                float sum = fabsf(z[part] - low) - fabsf(z[part] - high);
                UNROLLED
                for (lane = PARTS; lane < BLOCK; lane += PARTS) sum += fabsf(z[lane + part] - low) - fabsf(z[lane + part] - high);
                sums[ramp][part] += sum;
            }
        }
        for (part = 0; part < PARTS; part++) {
            float peak = peaks[part];
            UNROLLED
            for (lane = 0; lane < BLOCK; lane += PARTS) peak = peak > z[lane + part] ? peak : z[lane + part];
            peaks[part] = peak;
        }
    }
    for (ramp = 0; ramp < RAMPS; ramp++) {
        float sum = 2.0f * (BLOCKS * BLOCK - LENGTH); /* each lane past the window's end took 2 away */
        for (part = 0; part < PARTS; part++) sum += sums[ramp][part];
        nodes[ramp] = sum * (0.5f / LENGTH);
    }
    for (part = 1; part < PARTS; part++) peaks[0] = peaks[0] > peaks[part] ? peaks[0] : peaks[part];
    nodes[RAMPS] = peaks[0] / (fabsf(peaks[0]) + filter->knots[RAMPS]);
}
