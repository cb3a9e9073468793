int ${name}_push(${name}_stream *stream, const sample_type *sample, result_type *results)
{
    if (!stream || !sample || !results) {
        return ${name}_predict(0, results);
    }
    return ${name}_add_sample(stream, sample) ? ${name}_predict(WINDOW_OF(stream), results) : ${NAME}_NOT_READY;
}
%% if learns

int ${name}_push_score(const ${name}_state *state, ${name}_stream *stream, const sample_type *sample, float *score)
{
    if (!state || !stream || !sample || !score) {
        return ${name}_score(state, 0, score);
    }
    return ${name}_add_sample(stream, sample) ? ${name}_score(state, WINDOW_OF(stream), score) : ${NAME}_NOT_READY;
}
%% endif
%% if teachable

int ${name}_push_classify(const ${name}_state *state, ${name}_stream *stream, const sample_type *sample,
    float *probabilities)
{
    if (!state || !stream || !sample || !probabilities) {
        return ${name}_classify(state, 0, probabilities);
    }
    return ${name}_add_sample(stream, sample) ? ${name}_classify(state, WINDOW_OF(stream), probabilities) : ${NAME}_NOT_READY;
}

int ${name}_push_teach(${name}_state *state, ${name}_stream *stream, const sample_type *sample, int class_index)
{
    if (!state || !stream || !sample) {
        return ${NAME}_ERROR_NULL;
    }
    return ${name}_add_sample(stream, sample) ? ${name}_teach(state, WINDOW_OF(stream), class_index) : ${NAME}_NOT_READY;
}
%% endif
