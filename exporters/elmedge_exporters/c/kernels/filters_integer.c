/* ---- Members of random filters ---- */

#define TAPS ${taps}
#define MIXED ${mixed}
#define RAMPS ${ramps}
#define BLOCK 8 /* responses that are computed side by side */

/* Responses and knots have 10 bits of fraction, and nodes 12. */
struct filter {
    int32_t factor, knots[RAMPS + 1];
    int16_t dilation;
    int8_t taps[TAPS], channels[MIXED]; /* channels count from 1, are negative to subtract, and 0 for none */
};

struct filters {
    const FLASH struct filter *filters;
    const FLASH int8_t *beta; /* for each node, a weight for each output */
    const FLASH struct rescaling *outputs;
    int16_t count;
};

${tables}

/* The responses from the sample `first` on. */
APART void respond(const FLASH struct filter *filter, const int16_t *inputs, int first, int32_t *RESTRICT responses)
{
    int32_t sums[BLOCK];
    int i, tap, lane;
    CLEAR(sums, BLOCK);
    for (i = 0; i < MIXED; i++) {
        const int channel = filter->channels[i];
        int at = first - TAPS / 2 * filter->dilation;
        for (tap = 0; channel && tap < TAPS; tap++, at += filter->dilation) {
            const int32_t weight = channel < 0 ? -filter->taps[tap] : filter->taps[tap];
            const int16_t *x = channel_of(inputs, (channel < 0 ? -channel : channel) - 1);
            if (at <= -BLOCK || at >= LENGTH) continue;
            UNROLLED
            for (lane = 0; lane < BLOCK; lane++) sums[lane] += weight * x[at + lane];
        }
    }
    UNROLLED
    for (lane = 0; lane < BLOCK; lane++) responses[lane] = scaled(sums[lane], filter->factor, ${gain_bits});
}

/* A filter's ramps, each the mean over time of clip(response - knot, -1, 1), and then its squashed peak. */
static void filter_nodes(const FLASH struct filter *filter, const int16_t *inputs, int32_t *RESTRICT nodes)
{
    int32_t totals[RAMPS], feet[RAMPS], peak = -0x7fffffffL, size, divisor;
    int first, lane, ramp;
    UNROLLED
    for (ramp = 0; ramp < RAMPS; ramp++) {
        feet[ramp] = filter->knots[ramp] - 1024;
        totals[ramp] = (int32_t)-1024 * LENGTH;
    }
    for (first = 0; first < LENGTH; first += BLOCK) {
        int32_t responses[BLOCK];
        respond(filter, inputs, first, responses);
        for (lane = 0; lane < BLOCK && lane < LENGTH - first; lane++) {
            UNROLLED
            for (ramp = 0; ramp < RAMPS; ramp++) {
                int32_t height = responses[lane] - feet[ramp];
                SATURATE(height, 11);
                totals[ramp] += height;
            }
            if (responses[lane] > peak) peak = responses[lane];
        }
    }
    UNROLLED
    for (ramp = 0; ramp < RAMPS; ramp++) nodes[ramp] = totals[ramp] * 4 / LENGTH;
    size = peak < 0 ? -peak : peak;
    for (divisor = size + filter->knots[RAMPS]; divisor >> 19; divisor >>= 4) size >>= 4;
    nodes[RAMPS] = (peak < 0 ? -size : size) * 4096 / divisor;
}

static void filters_run(int index, const feature_type *features, const int16_t *inputs, int32_t *outputs)
{
    const FLASH struct filters *member = &filters_members[index];
    const FLASH int8_t *beta = member->beta;
    int filter, node, output;
    (void)features;
    CLEAR(outputs, OUTPUTS);
    for (filter = 0; filter < member->count; filter++) {
        int32_t nodes[RAMPS + 1];
        filter_nodes(&member->filters[filter], inputs, nodes);
        for (node = 0; node <= RAMPS; node++) {
            for (output = 0; output < OUTPUTS; output++) outputs[output] += nodes[node] * *beta++;
        }
    }
    for (output = 0; output < OUTPUTS; output++) outputs[output] = rescaled(outputs[output], member->outputs[output]);
}
