/* ---- Random filters ---- */

#define FILTER_TAPS ${taps}
#define FILTER_RAMPS ${ramps}
#define FILTER_BLOCK ${block} /* responses that are computed side by side */

struct filter {
    float gain, knots[FILTER_RAMPS + 1];
    table_int16 dilation, first_node;
    table_int8 taps[FILTER_TAPS];
};

/* What a filter's responses have come to so far. */
struct pool {
    float sums[FILTER_RAMPS][PARTS], peaks[PARTS];
};

INLINE void start_pool(struct pool *pool)
{
    for (int part = 0; part < PARTS; part++) {
        UNROLLED
        for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
            pool->sums[ramp][part] = 0.0f;
        }
        pool->peaks[part] = -3.0e38f;
    }
}

/* Twice clip(response - knot, -1, 1), with no branch. `low` and `high` are 1 below and above the knot. */
INLINE float doubled_ramp(float response, float low, float high)
{
    return fabsf(response - low) - fabsf(response - high);
}

/* Adds the responses from place `first` on: a block of them, or `left` if that is fewer. `mix` has `length` samples,
 * and a block of zeros on each side. */
INLINE void add_block(const FLASH struct filter *filter, const float *mix, int length, int dilation, int first,
    int left, struct pool *RESTRICT pool)
{
    int at = first - FILTER_TAPS / 2 * dilation;
    float z[FILTER_BLOCK];
    UNROLLED
    for (int lane = 0; lane < FILTER_BLOCK; lane++) {
        z[lane] = 0.0f;
    }
    for (int tap = 0; tap < FILTER_TAPS; tap++, at += dilation) {
        if (at > -FILTER_BLOCK && at < length) {
            const float *x = mix + at, weight = filter->gain * (float)filter->taps[tap];
            IN_REGISTER(x);
            UNROLLED
            for (int lane = 0; lane < FILTER_BLOCK; lane++) {
                z[lane] = multiply_add(weight, x[lane], z[lane]);
            }
        }
    }
%% if partial_blocks
    if (left < FILTER_BLOCK) {
        /* Lanes past the end repeat the first, which leaves the peak alone. Their ramps are taken off. */
        UNROLLED
        for (int lane = 0; lane < FILTER_BLOCK; lane++) {
            z[lane] = lane < ${"left" if in_pieces else "LENGTH % FILTER_BLOCK"} ? z[lane] : z[0];
        }
        for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
            const float repeated = doubled_ramp(z[0], filter->knots[ramp] - 1.0f, filter->knots[ramp] + 1.0f);
            pool->sums[ramp][0] -= (float)(FILTER_BLOCK - left) * repeated;
        }
    }
%% endif
    for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
        const float low = filter->knots[ramp] - 1.0f, high = filter->knots[ramp] + 1.0f;
        for (int part = 0; part < PARTS; part++) {
            float sum = doubled_ramp(z[part], low, high);
            UNROLLED
            for (int lane = PARTS; lane < FILTER_BLOCK; lane += PARTS) {
                sum += doubled_ramp(z[lane + part], low, high);
            }
            pool->sums[ramp][part] += sum;
        }
    }
    for (int part = 0; part < PARTS; part++) {
        float peak = pool->peaks[part];
        UNROLLED
        for (int lane = 0; lane < FILTER_BLOCK; lane += PARTS) {
            peak = peak > z[lane + part] ? peak : z[lane + part];
        }
        pool->peaks[part] = peak;
    }
}

/* A filter's nodes are its ramps, each the mean over time of clip(response - knot, -1, 1), and its squashed peak. */
INLINE void finish_pool(const FLASH struct filter *filter, const struct pool *pool, struct consumer *consumer)
{
    float nodes[FILTER_RAMPS + 1], peak = pool->peaks[0];
    for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
        float sum = pool->sums[ramp][0];
        for (int part = 1; part < PARTS; part++) {
            sum += pool->sums[ramp][part];
        }
        nodes[ramp] = sum * (0.5f / LENGTH);
    }
    for (int part = 1; part < PARTS; part++) {
        peak = peak > pool->peaks[part] ? peak : pool->peaks[part];
    }
    nodes[FILTER_RAMPS] = peak / (fabsf(peak) + filter->knots[FILTER_RAMPS]);
    consume(consumer, filter->first_node, nodes, FILTER_RAMPS + 1);
}
