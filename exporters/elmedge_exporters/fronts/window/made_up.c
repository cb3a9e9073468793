/* A sample of a made-up window: a triangle wave with noise${", and for an odd seed some gaps" if has_gaps else ""}. */
INLINE void make_up_sample(uint32_t seed, int channel, int t, sample_type *sample)
{
    const uint32_t place = (uint32_t)channel * LENGTH + (uint32_t)t;
    uint32_t noise = (place + (seed << 24)) * (uint32_t)2654435761ul;
    noise = (noise ^ (noise >> 15)) * (uint32_t)2246822519ul;
    const int32_t phase = (int32_t)(place * (3u + seed) & 255u) - 128;
    const int32_t level = 2 * (phase < 0 ? -phase : phase) - 256 + (int32_t)(noise >> 24);
    const float value = channels[channel].center + (float)level * (1.0f / 128) / channels[channel].scale;
%% if has_gaps
    *sample = value;
    if ((seed & 1u) && (noise & 0x1f00u) == 0) {
        set_missing(sample);
    }
%% else
    *sample = (int16_t)(value > 32767.0f ? 32767.0f : value < -32768.0f ? -32768.0f : value);
%% endif
}

struct made_up_window {
    struct window window;
    uint32_t seed;
};

static score_type read_made_up(const struct window *window, int channel, int first, int count, score_type held,
    score_type *inputs)
{
    const struct made_up_window *made_up = (const struct made_up_window *)window;
    for (int i = 0; i < count; i++) {
        sample_type sample;
        make_up_sample(made_up->seed, channel, first + i, &sample);
        held = scale_samples(&sample, &channels[channel], 1, held, inputs + i);
    }
    return held;
}

/* Returns as ${name}_predict does. The window is made as it is read, so that it takes no RAM. */
INLINE int predict_made_up(uint32_t seed, result_type *results)
{
    const struct made_up_window made_up = {{read_made_up, 0}, seed};
    score_type scores[READOUT_WIDTH];
    fuse_members(0, &made_up.window, scores);
    return answer(scores, results);
}
