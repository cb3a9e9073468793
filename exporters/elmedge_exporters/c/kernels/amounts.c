/* ---- From scores to amounts ---- */

${tables}

#define to_scores(outputs) ((void)0)

static int finish(const float *fused, result_type *results)
{
    int output;
    for (output = 0; output < OUTPUTS; output++) {
        results[output] = (result_type)fused[output] * target_scale[output] + target_center[output];
    }
    return 0;
}

#define unit(output) target_scale[output]
