void ${name}_listener_init(${name}_listener *listener)
{
    if (listener) {
%% if window
        ${name}_stream_init(&listener->stream);
%% endif
        ${name}_trigger_init(&listener->trigger);
    }
}

%% if task == "anomaly"
/* From what ${name}_predict gave. The detector's threshold counts as a probability of one half. */
static int alarm_from(${name}_listener *listener, int status, float score, float *confidence)
{
    if (status < 0) {
        return status;
    }
    const float share = score * (0.5f / ${NAME}_THRESHOLD);
    const float probabilities[2] = {0.0f, share < 0.0f ? 0.0f : share > 1.0f ? 1.0f : share};
    return ${name}_trigger_step(&listener->trigger, probabilities, 2, 0, confidence);
}

%% endif
%% if window
int ${name}_listen_window(${name}_listener *listener, float *confidence)
%% else
int ${name}_listen(${name}_listener *listener, const ${sample_type} *sample, float *confidence)
%% endif
{
    float results[OUTPUTS]${", novelty" if guarded else ""};
    if (!listener) {
        return ${NAME}_ERROR_NULL;
    }
%% if gated
    if (is_still(WINDOW_OF(&listener->stream))) {
        return ${name}_trigger_step(&listener->trigger, 0, OUTPUTS, 1, confidence);
    }
%% endif
%% if guarded
    const int status = ${name}_novelty(WINDOW_OF(&listener->stream), results, &novelty);
%% else
    const int status = ${name}_predict(${"WINDOW_OF(&listener->stream)" if window else "sample"}, results);
%% endif
%% if task == "anomaly"
    return alarm_from(listener, status, results[0], confidence);
%% else
    return status < 0 ? status : ${name}_trigger_step(&listener->trigger, results, OUTPUTS, ${"novelty > 1.0f" if guarded else 0}, confidence);
%% endif
}
%% if window

int ${name}_listen(${name}_listener *listener, const ${sample_type} *sample, float *confidence)
{
    if (!listener || !sample) {
        return ${NAME}_ERROR_NULL;
    }
    return ${name}_add_sample(&listener->stream, sample) ? ${name}_listen_window(listener, confidence) : ${NAME}_NO_EVENT;
}
%% endif
%% if sound

int ${name}_listen_block(${name}_listener *listener, const int16_t *samples, size_t count, float *confidence)
{
    int event = ${NAME}_NO_EVENT, due;
    if (!listener || !samples) {
        return ${NAME}_ERROR_NULL;
    }
    for (size_t taken = 0; taken < count;) {
        taken += ${name}_add_block(&listener->stream, samples + taken, count - taken, &due);
        const int status = due ? ${name}_listen_window(listener, confidence) : ${NAME}_NO_EVENT;
        if (status >= 0 || event == ${NAME}_NO_EVENT) {
            event = status;
        }
    }
    return event;
}
%% endif
%% if learns

int ${name}_listen_score(const ${name}_state *state, ${name}_listener *listener, const ${sample_type} *sample,
    float *confidence)
{
    float score;
    if (!state || !listener || !sample) {
        return ${NAME}_ERROR_NULL;
    }
%% if window
    if (!${name}_add_sample(&listener->stream, sample)) {
        return ${NAME}_NO_EVENT;
    }
%% endif
    const int status = ${name}_score(state, ${"WINDOW_OF(&listener->stream)" if window else "sample"}, &score);
    return alarm_from(listener, status, score, confidence);
}
%% endif
%% if teachable

int ${name}_listen_classify(const ${name}_state *state, ${name}_listener *listener, const ${sample_type} *sample,
    float *confidence)
{
    float results[LEVELS], novelty = 0.0f;
    if (!state || !listener || !sample) {
        return ${NAME}_ERROR_NULL;
    }
    if (!${name}_add_sample(&listener->stream, sample)) {
        return ${NAME}_NO_EVENT;
    }
%% if gated
    if (is_still(WINDOW_OF(&listener->stream))) {
        return ${name}_trigger_step(&listener->trigger, 0, LEVELS, 1, confidence);
    }
%% endif
    const int status = ${name}_classify${"_novelty" if guarded else ""}(state, WINDOW_OF(&listener->stream), results${", &novelty" if guarded else ""});
    return status < 0 ? status : ${name}_trigger_step(&listener->trigger, results, LEVELS, novelty > 1.0f, confidence);
}
%% endif
