/* ---- Random filters ---- */

#define FILTER_LENGTH ${length} /* of the signal that they run along */
#define FILTER_TAPS ${taps}
#define FILTER_RAMPS ${ramps}
#define FILTER_NODES ${ramps + peaks}
#define FILTER_BLOCK ${block} /* responses that are computed side by side */
#define FILTER_RUN ${run}  /* and that are pooled at a time */

/* Responses and knots have 10 bits of fraction, and nodes 12. */
struct filter {
    int32_t factor, knots[FILTER_NODES];
    table_int16 dilation, first_node;
    table_int8 taps[FILTER_TAPS];
};

/* What a filter's responses have come to so far. */
struct pool {
    int32_t ramps[FILTER_RAMPS], greatest, least;
};

INLINE void start_pool(struct pool *pool)
{
    UNROLLED(ramp, FILTER_RAMPS, pool->ramps[ramp] = (int32_t)-1024 * FILTER_LENGTH);
    pool->greatest = -0x7fffffffL;
    pool->least = 0x7fffffffL;
}

/* Writes the sums of `count` taps times samples for a block of places. The first tap falls on `first`. */
NOINLINE void respond(const FLASH table_int8 *taps, int count, const int32_t *first, int dilation,
    int32_t *RESTRICT responses)
{
    int32_t sums[FILTER_BLOCK];
    CLEAR(int32_t, sums, FILTER_BLOCK);
    for (int tap = 0; tap < count; tap++) {
        const int32_t *x = first + tap * dilation, weight = taps[tap];
        UNROLLED(lane, FILTER_BLOCK, sums[lane] += weight * x[lane]);
    }
    UNROLLED(lane, FILTER_BLOCK, responses[lane] = sums[lane]);
}

NOINLINE void pool_run(const FLASH struct filter *filter, const int32_t *sum, int count, struct pool *RESTRICT pool)
{
    const int32_t factor = filter->factor, *end = sum + count;
    int32_t ramps[FILTER_RAMPS], feet[FILTER_RAMPS], greatest = pool->greatest, least = pool->least;
    UNROLLED(ramp, FILTER_RAMPS, {
        ramps[ramp] = pool->ramps[ramp];
        feet[ramp] = filter->knots[ramp] - 1024;
    });
    do {
        const int32_t response = multiply_shift(*sum, factor, ${gain_bits});
        UNROLLED(ramp, FILTER_RAMPS, {
            int32_t height = response - feet[ramp];
            SATURATE(height, 11);
            ramps[ramp] += height;
        });
        greatest = greatest > response ? greatest : response;
        least = least < response ? least : response;
    } while (++sum < end);
    UNROLLED(ramp, FILTER_RAMPS, pool->ramps[ramp] = ramps[ramp]);
    pool->greatest = greatest;
    pool->least = least;
}

/* Pools the responses for the places from `first` up to `end`. `mix` has `length` samples, and a block of zeros on
 * each side. */
NOINLINE void add_responses(const FLASH struct filter *filter, const int32_t *mix, int length, int dilation, int first,
    int end, struct pool *RESTRICT pool)
{
    int before = 0, after = FILTER_TAPS / 2; /* the taps on each side of the middle one that meet the mix */
    for (; first < end; first += FILTER_RUN) {
        const int count = end - first < FILTER_RUN ? end - first : FILTER_RUN;
        int32_t sums[FILTER_RUN];
        for (int done = 0; done < count; done += FILTER_BLOCK) {
            const int at = first + done;
            while (before < FILTER_TAPS / 2 && at - (before + 1) * dilation > -FILTER_BLOCK) {
                before++;
            }
            while (at + after * dilation >= length) {
                after--;
            }
            respond(&filter->taps[FILTER_TAPS / 2 - before], before + 1 + after, mix + at - before * dilation, dilation,
                sums + done);
        }
        pool_run(filter, sums, count, pool);
    }
}

NOINLINE int32_t peak_node(int32_t peak, int32_t knot)
{
    int32_t size = absolute(peak), divisor = size + knot;
    for (; divisor >> 19; divisor >>= 4) {
        size >>= 4;
    }
%% if peaks == 2
    return peak < 0 ? -4096 : size * 4096 / divisor * 2 - 4096;
%% else
    return (peak < 0 ? -size : size) * 4096 / divisor;
%% endif
}

/* A filter's nodes are its ramps, each the mean over time of clip(response - knot, -1, 1), and then its peaks. */
INLINE void finish_pool(const FLASH struct filter *filter, const struct pool *pool, struct consumer *consumer)
{
    int32_t nodes[FILTER_NODES];
    UNROLLED(ramp, FILTER_RAMPS, nodes[ramp] = pool->ramps[ramp] * 4 / FILTER_LENGTH);
    nodes[FILTER_RAMPS] = peak_node(pool->greatest, filter->knots[FILTER_RAMPS]);
%% if peaks == 2
    nodes[FILTER_RAMPS + 1] = peak_node(-pool->least, filter->knots[FILTER_RAMPS + 1]);
%% endif
    consume(consumer, filter->first_node, nodes, FILTER_NODES);
}
