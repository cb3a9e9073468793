/* The input for sample `t`, which is a `held` to begin reading there. If samples are missing, the search goes back no
 * further than sample `known`, whose input the caller gives. For the window's start, give 0 and 0. */
NOINLINE score_type input_at(const struct window *window, int channel, int t, int known, score_type input)
{
    for (; t >= known; t--) {
        feature_type sample;
        if (window->samples) {
            sample = window->samples[(int32_t)channel * LENGTH + t];
        } else {
            make_up_sample(window->seed, channel, t, &sample);
        }
        if (!is_missing(&sample)) {
            return scale_samples(&sample, &channels[channel], 1, 0, &input);
        }
    }
    return input;
}
