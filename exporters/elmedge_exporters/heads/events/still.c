${tables}

/* The model has no class for rest, so a window in which no channel swings far counts for none, and is not answered. */
static int is_still(const feature_type *window)
{
    for (int channel = 0; channel < CHANNELS; channel++) {
        float low = 3e38f, high = -3e38f;
        for (int t = 0; t < LENGTH; t++, window++) {
%% if has_gaps
            if (is_missing(window)) {
                continue;
            }
%% endif
            const float sample = ${"" if has_gaps else "(float)"}*window;
            low = sample < low ? sample : low;
            high = sample > high ? sample : high;
        }
        if (high > low && high - low > still_swings[channel]) {
            return 0;
        }
    }
    return 1;
}
