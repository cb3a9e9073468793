${softmax}/* ---- From scores to classes ---- */

${tables}

static int finish(const float *fused, result_type *results)
{
    float total = 0.0f, top = -1.0f;
    int output, best = 0;
    for (output = 0; output < OUTPUTS; output++) total += fused[output];
    total = 1.0f / total;
    for (output = 0; output < OUTPUTS; output++) {
        float rank = results[output] = fused[output] * total;
        if (output == ${positive}) rank = rank >= ${threshold} ? 2.0f : -2.0f; /* the class with an alarm level, if any */
        if (rank > top) {
            top = rank;
            best = output;
        }
    }
    return best;
}

#define unit(output) 1.0f

const char *${name}_class_name(int index)
{
    return index >= 0 && index < OUTPUTS ? class_names[index] : "";
}
