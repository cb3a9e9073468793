${filter_nodes}
/* ---- Members of random filters ---- */

struct filters {
    const FLASH struct filter *filters;
    const FLASH weight_type *beta; /* for each node, a weight for each output */
    const FLASH float *output_scale, *intercept;
    int16_t count;
};

${tables}

static void filters_run(int index, const feature_type *features, const float *inputs, float *outputs)
{
    const FLASH struct filters *member = &filters_members[index];
    const FLASH weight_type *beta = member->beta;
    int filter, node, output;
    (void)features;
    for (output = 0; output < OUTPUTS; output++) outputs[output] = 0.0f;
    for (filter = 0; filter < member->count; filter++, beta += (RAMPS + 1) * OUTPUTS) {
        float nodes[RAMPS + 1];
        filter_nodes(&member->filters[filter], inputs, nodes);
        for (output = 0; output < OUTPUTS; output++) {
            float sum = 0.0f;
            for (node = 0; node <= RAMPS; node++) sum = multiply_add(nodes[node], widen(beta[node * OUTPUTS + output]), sum);
            outputs[output] += sum;
        }
    }
    for (output = 0; output < OUTPUTS; output++) {
        outputs[output] = outputs[output] * member->output_scale[output] + member->intercept[output];
    }
}
