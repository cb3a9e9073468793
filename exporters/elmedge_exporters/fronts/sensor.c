/* ---- Sensors that are stuck, or give nothing ---- */

struct longest_runs {
    int32_t repeated, missing;
};

${tables}

/* Takes each ${"window, of which the last %d samples are new" % new if window else "row"}, and counts how long each column has had its value. */
NOINLINE int sensor_faults(${name}_sensor *sensor, const feature_type *features)
{
    int faults = 0;
    for (int column = 0; column < ${columns}; column++, features += ${length}) {
%% macro bits(pointer)
${"%s_bits(%s)" % (sample_type, pointer) if has_gaps else "*(%s)" % pointer}<%- endmacro %>
        const feature_type *last = features + ${length - 1};
        int32_t run = 1;
        while (run < ${new} && ${bits("last - run")} == ${bits("last")}) {
            run++;
        }
        if (run == ${new} && ${bits("sensor->latest + column")} == ${bits("last")}) {
            run += sensor->runs[column];
        }
        sensor->latest[column] = *last;
        sensor->runs[column] = run = run < ${longest}L ? run : ${longest}L;
        const int missing = ${"is_missing(last)" if has_gaps else "0"};
        if (run > (missing ? longest_runs[column].missing : longest_runs[column].repeated)) {
            faults |= missing ? ${NAME}_WARNING_GAP : ${NAME}_WARNING_DEAD;
        }
    }
    return faults;
}
