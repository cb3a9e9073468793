/* ---- The last samples of a channel ---- */

NOINLINE void ${function}(const struct window *window, int channel, score_type *RESTRICT statistics)
{
    const int first = LENGTH - ${size};
    read_samples(window, channel, first, ${size}, ${"input_at(window, channel, first, 0, 0)" if has_gaps else "0"}, statistics);
%% if integer
    for (int t = 0; t < ${size}; t++) {
        statistics[t] *= ${wider};
    }
%% endif
}
