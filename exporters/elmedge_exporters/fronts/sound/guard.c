int ${name}_check(const ${name}_stream *stream, unsigned char *causes)
{
    if (!stream || !is_due(stream)) {
        return stream ? ${NAME}_NOT_READY : ${NAME}_ERROR_NULL;
    }
    const int fault = microphone_fault(stream);
    if (causes) {
        causes[0] = (unsigned char)fault;
    }
%% if guarded
    float probabilities[OUTPUTS], novelty;
    if (${name}_novelty(stream, probabilities, &novelty) >= 0 && novelty > 1.0f) {
        return fault | ${NAME}_WARNING_UNKNOWN;
    }
%% endif
    return fault;
}
