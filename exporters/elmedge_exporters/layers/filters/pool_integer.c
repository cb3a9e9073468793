/* ---- Random filters ---- */

#define FILTER_TAPS ${taps}
#define FILTER_RAMPS ${ramps}
#define FILTER_BLOCK ${block} /* samples that are pooled at a time */
#define FILTER_LANES 8  /* responses that are computed side by side */

/* Responses and knots have 10 bits of fraction, and nodes 12. */
struct filter {
    int32_t factor, knots[FILTER_RAMPS + 1];
    table_int16 dilation, first_node;
    table_int8 taps[FILTER_TAPS];
};

/* What a filter's responses have come to so far. */
struct pool {
    int32_t totals[FILTER_RAMPS], peak;
};

INLINE void start_pool(struct pool *pool)
{
    UNROLLED
    for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
        pool->totals[ramp] = (int32_t)-1024 * LENGTH;
    }
    pool->peak = -0x7fffffffL;
}

/* FILTER_LANES responses, from place `first` on. */
NOINLINE void respond(const FLASH struct filter *filter, const int32_t *mix, int length, int dilation, int first,
    int32_t *RESTRICT responses)
{
    int at = first - FILTER_TAPS / 2 * dilation;
    int32_t sums[FILTER_LANES];
    CLEAR(int32_t, sums, FILTER_LANES);
    for (int tap = 0; tap < FILTER_TAPS; tap++, at += dilation) {
        if (at > -FILTER_LANES && at < length) {
            const int32_t *x = mix + at, weight = filter->taps[tap];
            UNROLLED
            for (int lane = 0; lane < FILTER_LANES; lane++) {
                sums[lane] += weight * x[lane];
            }
        }
    }
    UNROLLED
    for (int lane = 0; lane < FILTER_LANES; lane++) {
        responses[lane] = multiply_shift(sums[lane], filter->factor, ${gain_bits});
    }
}

/* Adds the responses from place `first` on: a block of them, or `left` if that is fewer. `mix` has `length` samples,
 * and a block of zeros on each side. */
NOINLINE void add_block(const FLASH struct filter *filter, const int32_t *mix, int length, int dilation, int first,
    int left, struct pool *RESTRICT pool)
{
    const int count = left < FILTER_BLOCK ? left : FILTER_BLOCK;
    int32_t responses[FILTER_BLOCK], totals[FILTER_RAMPS], feet[FILTER_RAMPS];
    for (int done = 0; done < count; done += FILTER_LANES) {
        respond(filter, mix, length, dilation, first + done, responses + done);
    }
    UNROLLED
    for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
        totals[ramp] = pool->totals[ramp];
        feet[ramp] = filter->knots[ramp] - 1024;
    }
    for (int lane = 0; lane < count; lane++) {
        UNROLLED
        for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
            int32_t height = responses[lane] - feet[ramp];
            SATURATE(height, 11);
            totals[ramp] += height;
        }
        if (responses[lane] > pool->peak) {
            pool->peak = responses[lane];
        }
    }
    UNROLLED
    for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
        pool->totals[ramp] = totals[ramp];
    }
}

/* A filter's nodes are its ramps, each the mean over time of clip(response - knot, -1, 1), and its squashed peak. */
INLINE void finish_pool(const FLASH struct filter *filter, const struct pool *pool, struct consumer *consumer)
{
    int32_t nodes[FILTER_RAMPS + 1], size = pool->peak < 0 ? -pool->peak : pool->peak;
    int32_t divisor = size + filter->knots[FILTER_RAMPS];
    UNROLLED
    for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
        nodes[ramp] = pool->totals[ramp] * 4 / LENGTH;
    }
    for (; divisor >> 19; divisor >>= 4) {
        size >>= 4;
    }
    nodes[FILTER_RAMPS] = (pool->peak < 0 ? -size : size) * 4096 / divisor;
    consume(consumer, filter->first_node, nodes, FILTER_RAMPS + 1);
}
