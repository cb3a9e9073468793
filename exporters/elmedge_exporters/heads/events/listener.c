void ${name}_listener_restart(${name}_listener *listener)
{
    if (listener) {
%% if window
        ${name}_stream_init(&listener->stream);
%% endif
        clear_trigger(&listener->trigger);
    }
}

void ${name}_listener_init(${name}_listener *listener)
{
    if (listener) {
        LOOPED(byte, (int)sizeof listener->sensor, ((unsigned char *)&listener->sensor)[byte] = 0);
        ${name}_trigger_init(&listener->trigger);
        ${name}_listener_restart(listener);
    }
}

/* Takes an answer's probabilities, or NULL for one that counts for no class. Returns as ${name}_listen does. */
NOINLINE int step_listener(${name}_listener *listener, const feature_type *features, const float *probabilities,
    int count, float *confidence)
{
%% if window
    if (listener->stream.windows == 1) { /* so that no event spans lost samples */
        clear_trigger(&listener->trigger);
    }
%% endif
    const int event = ${name}_trigger_step(&listener->trigger, probabilities, count, !probabilities, confidence);
    const int known = listener->sensor.faults, faults = sensor_faults(&listener->sensor, features);
    /* An event comes first, and a new fault then waits for the next answer. */
    listener->sensor.faults = event < 0 ? faults : faults & known;
    return event < 0 && (faults & ~known) ? ${NAME}_ERROR_SENSOR : event;
}
%% for suffix, answering, count in variants
%% set state_parameter, state = ("const %s_state *state, " % name, "state, ") if suffix else ("", "")

%% if window
int ${name}_listen${suffix}_window(${state_parameter}${name}_listener *listener, float *confidence)
%% else
int ${name}_listen${suffix}(${state_parameter}${name}_listener *listener, const feature_type *features, float *confidence)
%% endif
{
    if (!listener) {
        return ${NAME}_ERROR_NULL;
    }
%% if window
    const feature_type *features = WINDOW_OF(&listener->stream);
%% endif
%% if suffix and teachable
    for (int index = OUTPUTS; state && index < LEVELS; index++) {
        if (RECORD_OF(state, index)[LESSON_COUNT] == 0.0f) { /* so that a class that was forgotten cannot fire */
            listener->trigger.levels[index] = 0.0f;
        }
    }
%% endif
%% if gated
    if (is_still(features)) {
        return step_listener(listener, features, 0, ${count}, confidence);
    }
%% endif
    float results[${count}]${", novelty" if guarded else ""};
    const int status = ${name}_${answering}(${state}features, results${", &novelty" if guarded else ""});
    if (status < 0) {
        return status;
    }
%% if task == "anomaly"
    /* The detector's threshold counts as a probability of one half. */
    const float share = results[0] * (0.5f / ${NAME}_THRESHOLD);
    results[1] = share < 0.0f ? 0.0f : share > 1.0f ? 1.0f : share;
%% endif
    return step_listener(listener, features, ${"novelty > 1.0f ? 0 : " if guarded else ""}results, ${count}, confidence);
}
%% if window

int ${name}_listen${suffix}(${state_parameter}${name}_listener *listener, const sample_type *sample, float *confidence)
{
    if (${"!state || " if suffix else ""}!listener || !sample) {
        return ${NAME}_ERROR_NULL;
    }
    const int due = ${name}_add_sample(&listener->stream, sample);
    return due ? ${name}_listen${suffix}_window(${state}listener, confidence) : ${NAME}_NO_EVENT;
}
%% endif
%% endfor
