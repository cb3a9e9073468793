/* ---- Members with a linear readout ---- */

struct linear {
    const FLASH weight_type *beta;
%% if integer
    const FLASH struct rescaling *outputs;
%% else
    const FLASH float *output_scale, *intercept;
%% endif
};

${tables}

static void linear_run(int index, const feature_type *features, const encoded_type *inputs, score_type *outputs)
{
    const FLASH struct linear *member = &linear_members[index];
    struct consumer consumer;
    (void)features;
    consumer.beta = member->beta;
    consumer.sums = outputs;
    for (int output = 0; output < READOUT_WIDTH; output++) {
        outputs[output] = 0;
    }
    run_layer(index, inputs, &consumer);
    for (int output = 0; output < READOUT_WIDTH; output++) {
%% if integer
        outputs[output] = rescale_output(outputs[output], &member->outputs[output]);
%% else
        outputs[output] = outputs[output] * member->output_scale[output] + member->intercept[output];
%% endif
    }
}
