int ${name}_push(${name}_stream *stream, const sample_type *sample, result_type *results)
{
    if (!stream || !sample || !results) {
        return ${name}_predict(0, results);
    }
    return ${name}_add_sample(stream, sample) ? ${name}_predict(WINDOW_OF(stream), results) : ${NAME}_NOT_READY;
}
%% if learns or teachable
%% set answer = "score" if learns else "classify"

int ${name}_push_${answer}(const ${name}_state *state, ${name}_stream *stream, const sample_type *sample, float *results)
{
    if (!state || !stream || !sample || !results) {
        return ${name}_${answer}(state, 0, results);
    }
    return ${name}_add_sample(stream, sample) ? ${name}_${answer}(state, WINDOW_OF(stream), results) : ${NAME}_NOT_READY;
}
%% endif
%% if teachable

int ${name}_push_teach(${name}_state *state, ${name}_stream *stream, const sample_type *sample, int class_index)
{
    if (!state || !stream || !sample) {
        return ${NAME}_ERROR_NULL;
    }
    return ${name}_add_sample(stream, sample) ? ${name}_teach(state, WINDOW_OF(stream), class_index) : ${NAME}_NOT_READY;
}
%% endif
