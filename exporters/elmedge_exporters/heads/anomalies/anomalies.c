/* ---- From the score to an alarm ---- */

static int finish(const float *fused, result_type *results)
{
    results[0] = fused[0];
    return fused[0] > ${NAME}_THRESHOLD;
}
