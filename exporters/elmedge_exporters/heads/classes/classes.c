/* ---- From scores to classes ---- */

${tables}

static int finish(const float *fused, result_type *results)
{
    float total = 0.0f, top = -1.0f;
    int best = 0;
    for (int output = 0; output < OUTPUTS; output++) {
        total += fused[output];
    }
    const float inverse = 1.0f / total;
    for (int output = 0; output < OUTPUTS; output++) {
        float rank = fused[output] * inverse;
        results[output] = rank;
%% if alarm
        if (output == ${alarm.positive}) { /* this class wins just when it reaches its alarm level */
            rank = rank >= ${float_literal(alarm.threshold)} ? 2.0f : -2.0f;
        }
%% endif
        if (rank > top) {
            top = rank;
            best = output;
        }
    }
    return best;
}

const char *${name}_class_name(int index)
{
    return index >= 0 && index < OUTPUTS ? class_names[index] : "";
}
