/* ---- A microphone that is dead or clipped ---- */

/* Of the latest ${judged} samples. A converter that clips gives its extreme value several times running. */
NOINLINE int microphone_fault(const ${name}_stream *stream)
{
    const sample_type *const samples = stream->samples + FRAME_SIZE - ${judged};
    ${"float" if has_gaps else "int32_t"} low = samples[0], high = samples[0];
    int repeats = 0;
    for (int t = 1; t < ${judged}; t++) {
        low = samples[t] < low ? samples[t] : low;
        high = samples[t] > high ? samples[t] : high;
    }
    if (high - low <= ${swing | int}) {
        return high > low ? 0 : ${NAME}_WARNING_DEAD;
    }
    for (int t = 1; t < ${judged}; t++) {
        repeats += samples[t] == samples[t - 1] && (samples[t] == low || samples[t] == high);
    }
    return repeats >= ${repeats} ? ${NAME}_WARNING_CLIPPED : 0;
}

/* Takes each window. Only loud sounds clip, so one that does counts for more than one that does not. */
INLINE int sensor_faults(${name}_sensor *sensor, const ${name}_stream *stream)
{
    const int fault = microphone_fault(stream);
    const int32_t patience = ${patience}L, clipped = sensor->clipped + (fault == ${NAME}_WARNING_CLIPPED ? ${rise} : -1);
    sensor->dead = fault == ${NAME}_WARNING_DEAD ? sensor->dead + (sensor->dead < patience) : 0;
    sensor->clipped = clipped < 0 ? 0 : clipped < ${rise} * patience ? clipped : ${rise} * patience;
    const int still_clipped = (sensor->faults & ${NAME}_WARNING_CLIPPED) && clipped > 0;
    return (sensor->dead == patience ? ${NAME}_WARNING_DEAD : 0)
        | (clipped >= ${rise} * patience || still_clipped ? ${NAME}_WARNING_CLIPPED : 0);
}
