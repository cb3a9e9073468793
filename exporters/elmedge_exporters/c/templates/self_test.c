/* ---- The self-test ---- */

%% set stream = "%s_stream *stream" % name if takes_blocks else ""
#define PROBES ${probes}

${tables}

NOINLINE int tables_are_sound(void)
{
    uint32_t sum = (uint32_t)0xfffffffful;
%% for line in checksum_lines
    ${line}
%% endfor
    return sum == ${checksum};
}

NOINLINE int probe_passes(${stream + ", " if takes_blocks else ""}int probe)
{
    result_type results[OUTPUTS];
%% if window
    int passed = predict_made_up(${"stream, " if takes_blocks else ""}(uint32_t)probe_seeds[probe], results) >= 0;
%% else
    feature_type features[FEATURES];
    for (int feature = 0; feature < FEATURES; feature++) {
        features[feature] = probe_features[probe * FEATURES + feature];
        if (probe_gaps[probe * FEATURES + feature]) {
            set_missing(&features[feature]);
        }
    }
    int passed = ${name}_predict(features, results) >= 0;
%% endif
    for (int output = 0; output < OUTPUTS; output++) {
        const result_type allowed = (result_type)${float_literal(tolerance)}${" * target_scale[output]" if task == "regression" else ""};
        const result_type error = results[output] - probe_results[probe * OUTPUTS + output];
        passed &= error <= allowed && error >= -allowed;
    }
    return passed;
}

int ${name}_self_test(${stream or "void"})
{
    int failures = !tables_are_sound();
    for (int probe = 0; probe < PROBES; probe++) {
        failures += !probe_passes(${"stream, " if takes_blocks else ""}probe);
    }
    return failures;
}
