/* ---- Predicting ---- */

%% set scoring = name + "_predict_fixed" if integer and not embedding else "fused_scores"
%% if scoring == "fused_scores"
${"NOINLINE" if embedding else "INLINE"} int fused_scores(const feature_type *features, score_type *scores)
%% else
int ${scoring}(const feature_type *features, int32_t *scores)
%% endif
{
    ${"ALIGNED " if integer else ""}encoded_type inputs[INPUTS];
    const int status = features${"" if scoring == "fused_scores" else " && scores"} ? encode(features, inputs) : ${NAME}_ERROR_NULL;
    if (status == 0) {
        fuse_members(features, inputs, scores);
    }
    return status;
}
%% if integer and embedding

int ${name}_predict_fixed(const feature_type *features, int32_t *scores)
{
    int32_t fused[READOUT_WIDTH];
    const int status = scores ? fused_scores(features, fused) : ${NAME}_ERROR_NULL;
    for (int output = 0; status == 0 && output < OUTPUTS; output++) {
        scores[output] = fused[output];
    }
    return status;
}
%% endif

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

%% if embedding
NOINLINE int predict_with_embedding(const feature_type *features, float *probabilities, float *embedding)
%% else
int ${name}_predict(const ${feature_type} *features, ${result_type} *${results.noun})
%% endif
{
    score_type scores[READOUT_WIDTH];
    if (!${results.noun}) {
        return ${NAME}_ERROR_NULL;
    }
    int status = ${scoring}(features, scores);
    if (status == 0) {
%% if embedding
        for (int axis = 0; embedding && axis < EMBEDDING; axis++) {
            embedding[axis] = ${"(float)scores[OUTPUTS + axis] * (1.0f / %d)" % 2 ** output_bits if integer else "scores[OUTPUTS + axis]"};
        }
%% endif
        status = answer(scores, ${results.noun});
    }
    for (int output = 0; status < 0 && output < OUTPUTS; output++) {
        set_no_result(&${results.noun}[output]);
    }
    return status;
}
%% if embedding

int ${name}_predict(const ${feature_type} *features, float *probabilities)
{
    return predict_with_embedding(features, probabilities, 0);
}
%% endif

unsigned long ${name}_weights_id(void)
{
    return ${NAME}_WEIGHTS_ID;
}
