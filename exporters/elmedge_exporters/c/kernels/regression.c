/* ---- From scores to amounts ---- */

${tables}

#define to_scores(outputs) ((void)0)

/* NAN stays NAN. */
static result_type clipped(result_type value)
{
    return ${clipped};
}

static int finish(const float *fused, result_type *results)
{
    int output;
    for (output = 0; output < OUTPUTS; output++) {
        results[output] = clipped((result_type)fused[output] * target_scale[output] + target_center[output]);
    }
    return 0;
}

#define unit(output) target_scale[output]
