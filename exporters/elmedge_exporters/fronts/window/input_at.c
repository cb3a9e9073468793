/* The input for sample `t`, which is a `held` to begin reading there. If that sample is missing, it reads on from
 * sample `known`, whose input the caller gives. For the window's start, give 0 and 0. */
NOINLINE score_type input_at(const struct window *window, int channel, int t, int known, score_type input)
{
    const score_type no_input = ${"32768L" if integer else "1e30f"};
    score_type inputs[16];
    if (read_samples(window, channel, t, 1, no_input, inputs) < no_input) {
        return inputs[0];
    }
    for (; known < t; known += 16) {
        input = read_samples(window, channel, known, t - known < 16 ? t - known : 16, input, inputs);
    }
    return input;
}
