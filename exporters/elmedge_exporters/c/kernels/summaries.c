/* ---- Members with sparse nodes on a summary of the window ---- */

#define FAN_IN ${fan_in}
#define MOST_STATISTICS ${most_statistics}

struct summary_node {
    float weights[FAN_IN], bias;
    uint16_t sources[FAN_IN];
};

struct summary {
    const FLASH struct summary_node *nodes;
    const FLASH weight_type *beta; /* for each node, a weight for each output */
    const FLASH float *output_scale, *intercept;
    int16_t count, width;
};

${tables}

${summaries}
static void summary_run(int index, const feature_type *features, const float *inputs, float *outputs)
{
    const FLASH struct summary *member = &summary_members[index];
    const FLASH weight_type *beta = member->beta;
    float statistics[MOST_STATISTICS];
    int channel, node, i, output;
    (void)features;
    for (channel = 0; channel < CHANNELS; channel++) {
        const float *x = channel_of(inputs, channel);
        float *own = statistics + channel * member->width;
${calls}
    }
    for (output = 0; output < OUTPUTS; output++) outputs[output] = 0.0f;
    for (node = 0; node < member->count; node++) {
        const FLASH struct summary_node *own = &member->nodes[node];
        float sum = own->bias;
        for (i = 0; i < FAN_IN; i++) sum = multiply_add(own->weights[i], statistics[own->sources[i]], sum);
        sum = sum > 1.0f ? 1.0f : sum < -1.0f ? -1.0f : sum;
        for (output = 0; output < OUTPUTS; output++) outputs[output] = multiply_add(sum, widen(*beta++), outputs[output]);
    }
    for (output = 0; output < OUTPUTS; output++) {
        outputs[output] = outputs[output] * member->output_scale[output] + member->intercept[output];
    }
}
