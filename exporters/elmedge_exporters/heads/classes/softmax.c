/* ---- From a member's outputs to its posteriors ---- */

%% if integer
/* exp(-below), for `below` in the units of a member's outputs. A cubic gives 2^-fraction to within 2e-4. */
INLINE int32_t falling_exp(int32_t below)
{
    const int32_t farthest = (int32_t)13 * 4096;
    const int32_t halvings = (below < farthest ? below : farthest) * 23637 >> 14; /* 1 / ln 2, in 14 bits */
    const int32_t fraction = halvings & 4095;
    const int32_t power = 65536 - (fraction * (45317 - (fraction * (15140 - (fraction * 2591 >> 12)) >> 12)) >> 12);
    return power << ${share_bits - 16} >> (halvings >> 12);
}
%% else
/* exp(-below) to within 3e-7, in a third of the instructions of expf and with none of its tables. NAN stays NAN. */
INLINE float falling_exp(float below)
{
    union float_word rounded, power;
#ifdef FAST_MATH
    if (float_magnitude(&below) > FLOAT_INFINITY) {
        return below;
    }
#endif
    below = below > 87.0f ? 87.0f : below;
    /* Beside 1.5 * 2^23 a float has no room for a fraction, so its last bits are the nearest integer. They are read
     * as bits, since a compiler that may reorder additions would cancel a subtraction. */
    rounded.value = multiply_add(below, -1.44269504f, 12582912.0f);
    power.bits = rounded.bits << 23;
    const float x = multiply_add((float)power.integer, -0.69314718f / 8388608.0f, -below);
    power.bits += (uint32_t)127 << 23;
    const float y = multiply_add(multiply_add(8.2903147e-3f, x, 4.1897929e-2f), x, 0.16667636f);
    return multiply_add(multiply_add(multiply_add(y, x, 0.4999915f), x, 0.9999997f), x, 1.0f) * power.value;
}
%% endif

/* Softmax${", but for the division by the sum, which `finish` does" if members == 1 else ""}. */
static void to_scores(score_type *values)
{
    score_type top = values[0]${"" if members == 1 else ", total = 0"};
    for (int output = 1; output < OUTPUTS; output++) {
        top = values[output] > top ? values[output] : top;
    }
    for (int output = 0; output < OUTPUTS; output++) {
        values[output] = falling_exp(top - values[output]);
%% if members > 1
        total += values[output];
%% endif
    }
%% if members > 1
%% if integer
    const int32_t inverse = ((int32_t)0x7fffffffL / (total >> 8)) << ${2 * share_bits - 8 - 31};
%% else
    const float inverse = 1.0f / total;
%% endif
    for (int output = 0; output < OUTPUTS; output++) {
        values[output] = multiply_by_share(values[output], inverse);
    }
%% endif
}
