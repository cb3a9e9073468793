
/* ---- Windows unlike any in training ---- */

struct guard {
    float lower, upper, least_swing, lively_swing;
    int32_t most_pinned;
};

${tables}

int ${name}_check(const float *window, unsigned char *causes)
{
    int channel, found = 0;
    if (!window) return ${NAME}_ERROR_NULL;
    for (channel = 0; channel < CHANNELS; channel++, window += LENGTH) {
        const FLASH struct guard *guard = &guards[channel];
        float low = NAN, high = NAN;
        int32_t t, pinned = 0;
        int own = 0;
        for (t = 0; t < LENGTH; t++) {
            if (isnan(window[t])) own = ${NAME}_WARNING_GAP;
            if (isnan(low) || window[t] < low) low = window[t];
            if (isnan(high) || window[t] > high) high = window[t];
        }
        for (t = 0; t < LENGTH; t++) pinned += window[t] <= low || window[t] >= high;
        if (low < guard->lower || high > guard->upper) own |= ${NAME}_WARNING_FAR;
        if (high - low < guard->least_swing) own |= high > low ? ${NAME}_WARNING_FAINT : ${NAME}_WARNING_DEAD;
        if (high - low > guard->lively_swing && pinned > guard->most_pinned) own |= ${NAME}_WARNING_CLIPPED;
        if (causes) causes[channel] = (unsigned char)own;
        found |= own;
    }
    return found;
}
