/* ---- From scores to predictions ---- */

${tables}
%% if ends

/* Keeps a prediction within the range that was asked for. NAN stays NAN. */
static result_type clip_prediction(result_type value)
{
#ifdef FAST_MATH
    if (${result_type}_magnitude(&value) > ${result_type.upper()}_INFINITY) {
        return value;
    }
#endif
    return value < ${ends[0]} ? ${ends[0]} : value > ${ends[1]} ? ${ends[1]} : value;
}
%% endif

static int finish(const float *fused, result_type *results)
{
    for (int output = 0; output < OUTPUTS; output++) {
        const result_type prediction = (result_type)fused[output] * target_scale[output] + target_center[output];
        results[output] = ${"clip_prediction(prediction)" if ends else "prediction"};
    }
    return 0;
}
