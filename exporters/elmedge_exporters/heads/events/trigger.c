/* ---- Events ---- */

#define LEVELS ${levels}
#define HOLD_OFF ${rule.hold_off}L

${tables}

NOINLINE void clear_trigger(${name}_trigger *trigger)
{
    CLEAR(float, trigger->levels, LEVELS);
    trigger->lasting = -1;
    trigger->absent = trigger->blocked = 0;
}

void ${name}_trigger_init(${name}_trigger *trigger)
{
    if (trigger) {
        trigger->threshold = ${float_literal(rule.threshold)};
        clear_trigger(trigger);
    }
}

/* Each class has a level: the exponential average of its probabilities. The event class with the highest level fires
 * when that reaches the threshold, and cannot fire again until its level has been low for the hold-off. */
int ${name}_trigger_step(${name}_trigger *trigger, const float *probabilities, int count, int ignored, float *confidence)
{
    int leader = -1, candidates = 0;
    float top = 0.0f, rise = 0.0f;
    if (!trigger || !(probabilities || ignored)) {
        return ${NAME}_ERROR_NULL;
    }
    for (int index = 0; index < count && index < LEVELS; index++) {
        if (${"index >= %d || " % trained if levels > trained else ""}is_event[index]) {
            const float before = trigger->levels[index], given = ignored ? 0.0f : probabilities[index];
            const float level = before + ${float_literal(1 / rule.smoothing)} * (given - before);
            const float peak = level > before ? level : before; /* one that is named as it fades keeps its level */
            trigger->levels[index] = level;
            rise += given - level;
            candidates++;
            if (peak > top) {
                top = peak;
                leader = index;
            }
        }
    }
    if ((uint32_t)trigger->lasting < LEVELS) {
        const float level = trigger->levels[trigger->lasting];
        trigger->absent = level >= ${float_literal(release)} || level >= trigger->threshold ? 0 : trigger->absent + 1;
        if (trigger->absent > HOLD_OFF) {
            trigger->lasting = -1;
        }
    }
    if (trigger->blocked > 0) {
        trigger->blocked--;
        return ${NAME}_NO_EVENT;
    }
    /* While the probabilities are well above the levels, an event is still coming, and it is too soon to name it. */
    if (leader < 0 || leader == trigger->lasting || top < trigger->threshold
        || (candidates > 1 && rise > ${float_literal(settled)})) {
        return ${NAME}_NO_EVENT;
    }
    trigger->lasting = leader;
    trigger->absent = 0;
    trigger->blocked = HOLD_OFF;
    if (confidence) {
        *confidence = top;
    }
    return leader;
}
