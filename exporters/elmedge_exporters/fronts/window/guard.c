/* ---- Windows unlike any in training ---- */

struct guard {
    float lower, upper, least_swing, lively_swing;
    int32_t most_pinned;
};

${tables}

%% set sample = "window[t]" if has_gaps else "(float)window[t]"
static int check_channel(const sample_type *window, const FLASH struct guard *guard)
{
    float low = 0.0f, high = 0.0f;
    int32_t present = 0, pinned = 0;
    int causes = 0;
    for (int t = 0; t < LENGTH; t++) {
%% if has_gaps
        if (is_missing(&window[t])) {
            causes |= ${NAME}_WARNING_GAP;
            continue;
        }
        if (is_infinite(&window[t])) {
            causes |= ${NAME}_WARNING_FAR;
        }
%% endif
        low = present == 0 || ${sample} < low ? ${sample} : low;
        high = present == 0 || ${sample} > high ? ${sample} : high;
        present++;
    }
    if (present == 0) {
        return causes;
    }
    for (int t = 0; t < LENGTH; t++) {
        pinned += ${"!is_missing(&window[t]) && " if has_gaps else ""}(${sample} <= low || ${sample} >= high);
    }
    if (low < guard->lower || high > guard->upper) {
        causes |= ${NAME}_WARNING_FAR;
    }
    if (high - low < guard->least_swing) {
        causes |= high > low ? ${NAME}_WARNING_FAINT : ${NAME}_WARNING_DEAD;
    }
    if (high - low > guard->lively_swing && pinned > guard->most_pinned) {
        causes |= ${NAME}_WARNING_CLIPPED;
    }
    return causes;
}

int ${name}_check(const feature_type *window, unsigned char *causes)
{
    int found = 0;
    if (!window) {
        return ${NAME}_ERROR_NULL;
    }
%% if guarded
    float probabilities[OUTPUTS], novelty;
    if (${name}_novelty(window, probabilities, &novelty) >= 0 && novelty > 1.0f) {
        found = ${NAME}_WARNING_UNKNOWN;
    }
%% endif
    for (int channel = 0; channel < CHANNELS; channel++) {
        const int channel_causes = check_channel(window + (int32_t)channel * LENGTH, &guards[channel]);
        if (causes) {
            causes[channel] = (unsigned char)channel_causes;
        }
        found |= channel_causes;
    }
    return found;
}
