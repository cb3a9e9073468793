int ${name}_push(${name}_stream *stream, const feature_type *sample, result_type *results)
{
    if (!stream || !sample || !results) {
        return ${name}_predict(0, results);
    }
    return ${name}_add_sample(stream, sample) ? ${name}_predict(stream->ring, results) : ${NAME}_NOT_READY;
}
%% if learns

int ${name}_push_score(const ${name}_state *state, ${name}_stream *stream, const feature_type *sample, float *score)
{
    if (!state || !stream || !sample || !score) {
        return ${name}_score(state, 0, score);
    }
    return ${name}_add_sample(stream, sample) ? ${name}_score(state, stream->ring, score) : ${NAME}_NOT_READY;
}
%% endif
