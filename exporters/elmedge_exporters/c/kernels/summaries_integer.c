/* ---- Members with sparse nodes on a summary of the window ---- */

#define FAN_IN ${fan_in}
#define MOST_STATISTICS ${most_statistics}

/* Statistics, biases and nodes have 12 bits of fraction, and weights 16. */
struct summary_node {
    int32_t weights[FAN_IN], bias;
    uint16_t sources[FAN_IN];
};

struct summary {
    const FLASH struct summary_node *nodes;
    const FLASH int8_t *beta; /* for each node, a weight for each output */
    const FLASH struct rescaling *outputs;
    int16_t count, width;
};

${tables}

/* The natural logarithm of a whole number above 0, to within 0.001. */
APART int32_t whole_log(int64_t value)
{
    int32_t doublings = 0, fraction;
    int step;
    for (step = 32; step; step /= 2) {
        if (value >> (doublings + step)) doublings += step;
    }
    fraction = (int32_t)(doublings < 12 ? value << (12 - doublings) : value >> (doublings - 12)) - 4096;
    return (doublings * 45426 + (fraction * (64714 - (fraction * (26763 - (fraction * 7512 >> 12)) >> 12)) >> 12)) >> 4;
}

${summaries}
static void summary_run(int index, const feature_type *features, const int16_t *inputs, int32_t *outputs)
{
    const FLASH struct summary *member = &summary_members[index];
    const FLASH int8_t *beta = member->beta;
    int32_t statistics[MOST_STATISTICS];
    int channel, node, i, output;
    (void)features;
    for (channel = 0; channel < CHANNELS; channel++) {
        const int16_t *x = channel_of(inputs, channel);
        int32_t *own = statistics + channel * member->width;
${calls}
    }
    CLEAR(outputs, OUTPUTS);
    for (node = 0; node < member->count; node++) {
        const FLASH struct summary_node *own = &member->nodes[node];
        int64_t sum = 0;
        UNROLLED
        for (i = 0; i < FAN_IN; i++) sum += (int64_t)own->weights[i] * statistics[own->sources[i]];
        sum = (sum >> 16) + own->bias;
        sum = sum > 4096 ? 4096 : sum < -4096 ? -4096 : sum;
        for (output = 0; output < OUTPUTS; output++) outputs[output] += (int32_t)sum * *beta++;
    }
    for (output = 0; output < OUTPUTS; output++) outputs[output] = rescaled(outputs[output], member->outputs[output]);
}
