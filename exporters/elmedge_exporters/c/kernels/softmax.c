/* ---- From a member's outputs to its posteriors ---- */

#if INTEGER
/* exp(-below), for `below` in the units of a member's outputs. A cubic gives 2^-fraction to within 2e-4. */
INLINE int32_t falling_exp(int32_t below)
{
    const int32_t halvings = (below < (int32_t)13 * 4096 ? below : (int32_t)13 * 4096) * 23637 >> 14; /* 1 / ln 2, in 14 bits */
    const int32_t fraction = halvings & 4095;
    const int32_t power = 65536 - (fraction * (45317 - (fraction * (15140 - (fraction * 2591 >> 12)) >> 12)) >> 12);
    return power << (SHARE_BITS - 16) >> (halvings >> 12);
}
#else
/* exp(-below) to within 3e-7, in a third of the instructions of expf and none of its tables. NaN stays NaN. */
INLINE float falling_exp(float below)
{
    union { float value; uint32_t bits; } whole, power;
    float x, y;
    below = below > 87.0f ? 87.0f : below;
    /* Beside 1.5 * 2^23 a float has no room for a fraction, so its last bits are the nearest whole number. */
    whole.value = multiply_add(below, -1.44269504f, 12582912.0f + 127.0f);
    power.bits = whole.bits << 23;
    y = whole.value - (12582912.0f + 127.0f);
    x = multiply_add(y, 2.12194440e-4f, multiply_add(y, -0.693359375f, -below));
    y = multiply_add(multiply_add(8.2903147e-3f, x, 4.1897929e-2f), x, 0.16667636f);
    return multiply_add(multiply_add(multiply_add(y, x, 0.4999915f), x, 0.9999997f), x, 1.0f) * power.value;
}
#endif

/* Softmax. A lone member's posteriors are left for `finish` to divide by their sum. */
static void to_scores(score_type *values)
{
    score_type top = values[0], total = 0;
    int output;
    for (output = 1; output < OUTPUTS; output++) top = values[output] > top ? values[output] : top;
    for (output = 0; output < OUTPUTS; output++) total += values[output] = falling_exp(top - values[output]);
    if (MEMBERS == 1) return;
#if INTEGER
    total = ((int32_t)0x7fffffffL / (total >> 8)) << (2 * SHARE_BITS - 8 - 31);
#else
    total = 1.0f / total;
#endif
    for (output = 0; output < OUTPUTS; output++) values[output] = times(values[output], total);
}

