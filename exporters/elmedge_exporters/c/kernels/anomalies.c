/* ---- From the score to an alarm ---- */

#define to_scores(outputs) ((void)0)

static int finish(const float *fused, result_type *results)
{
    results[0] = fused[0];
    return fused[0] > ${NAME}_THRESHOLD;
}

#define unit(output) 1.0f
