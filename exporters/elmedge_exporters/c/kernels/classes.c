/* ---- From scores to classes ---- */

${tables}

static int largest(const float *values)
{
    int best = 0, output;
    for (output = 1; output < OUTPUTS; output++) {
        if (values[output] > values[best]) best = output;
    }
    return best;
}

static void normalise(float *values)
{
    float total = 0.0f;
    int output;
    for (output = 0; output < OUTPUTS; output++) total += values[output];
    total = 1.0f / total;
    for (output = 0; output < OUTPUTS; output++) values[output] *= total;
}

/* Softmax. */
static void to_scores(float *values)
{
    const float top = values[largest(values)];
    int output;
    for (output = 0; output < OUTPUTS; output++) values[output] = expf(values[output] - top);
    normalise(values);
}

static int finish(float *fused, result_type *results)
{
    int output;
    normalise(fused);
    for (output = 0; output < OUTPUTS; output++) results[output] = fused[output];
#if ${positive} >= 0 /* the class that has an alarm level */
    fused[${positive}] = fused[${positive}] >= ${threshold} ? 2.0f : -2.0f;
#endif
    return largest(fused);
}

#define unit(output) 1.0f

const char *${name}_class_name(int index)
{
    return index >= 0 && index < OUTPUTS ? class_names[index] : "";
}
