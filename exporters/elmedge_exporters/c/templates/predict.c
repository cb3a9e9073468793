/* ---- Predicting ---- */

%% if integer
int ${name}_predict_fixed(const feature_type *features, int32_t *scores)
{
    ALIGNED encoded_type inputs[INPUTS];
    const int status = features && scores ? encode(features, inputs) : ${NAME}_ERROR_NULL;
%% else
INLINE int fused_scores(const feature_type *features, float *scores)
{
    encoded_type inputs[INPUTS];
    const int status = features ? encode(features, inputs) : ${NAME}_ERROR_NULL;
%% endif
    if (status == 0) {
        fuse_members(features, inputs, scores);
    }
    return status;
}

/* From the fused scores to the results, and to what ${name}_predict returns. */
INLINE int answer(const score_type *scores, result_type *results)
{
%% if integer
    float fused[OUTPUTS];
    for (int output = 0; output < OUTPUTS; output++) {
        fused[output] = (float)scores[output] * (1.0f / ${NAME}_FIXED_ONE);
    }
    return finish(fused, results);
%% else
    const int status = finish(scores, results);
    for (int output = 0; output < OUTPUTS; output++) {
        if (${result_type}_magnitude(&results[output]) >= ${result_type.upper()}_INFINITY) {
            return ${NAME}_ERROR_OVERFLOW;
        }
    }
    return status;
%% endif
}

int ${name}_predict(const ${feature_type} *features, ${result_type} *${results.noun})
{
    score_type scores[READOUT_WIDTH];
    if (!${results.noun}) {
        return ${NAME}_ERROR_NULL;
    }
    int status = ${name + "_predict_fixed" if integer else "fused_scores"}(features, scores);
    if (status == 0) {
        status = answer(scores, ${results.noun});
    }
    for (int output = 0; status < 0 && output < OUTPUTS; output++) {
        set_no_result(&${results.noun}[output]);
    }
    return status;
}

unsigned long ${name}_weights_id(void)
{
    return ${NAME}_WEIGHTS_ID;
}
