/* ---- Reading a window ----
 *
 * No scaled copy of the window is made. Each layer reads the stretch that it needs, with read_samples. */

#define CHANNELS ${NAME}_N_CHANNELS
#define LENGTH ${NAME}_WINDOW
#define INPUTS 1

struct window {
    const feature_type *samples; /* NULL for a made-up window of the self-test */
    uint32_t seed;               /* which one that is */
};
typedef struct window encoded_type;

struct channel {
    float center, scale;
%% if integer and has_gaps
    int32_t shift; /* takes the significand of (sample - center) to an input, less that number's exponent */
%% elif integer
    /* An input is (clip(sample - base, limit) * factor - fraction) / 2^shift, rounded towards zero. */
    int32_t base, limit, factor, fraction, shift;
%% endif
};

${tables}

static int encode(const feature_type *features, struct window *window)
{
%% if has_gaps
    for (const feature_type *sample = features; sample < features + FEATURES; sample++) {
        if (is_infinite(sample)) {
            return ${NAME}_ERROR_INFINITE;
        }
    }
%% endif
    window->samples = features;
    window->seed = 0;
    return 0;
}

NOINLINE score_type scale_samples(const feature_type *sample, const FLASH struct channel *channel, int count,
    score_type held, score_type *RESTRICT inputs)
{
    const feature_type *end = sample + count;
%% if not integer and has_gaps
    const float center = channel->center, scale = channel->scale, farthest = ${float_literal(largest)};
    for (; sample < end; sample++) {
        const float input = (*sample - center) * scale;
        if (float_magnitude(&input) <= float_bits(&farthest)) {
            held = input;
        } else if (!is_missing(sample)) {
            held = float_bits(&input) < 0 ? -farthest : farthest;
        }
        *inputs++ = held;
    }
%% elif not integer
    const float center = channel->center, scale = channel->scale;
    for (; sample < end; sample++) {
        held = ((float)*sample - center) * scale;
%% if reaches_farthest
        const float farthest = ${float_literal(largest)};
        if (float_magnitude(&held) > float_bits(&farthest)) {
            held = float_bits(&held) < 0 ? -farthest : farthest;
        }
%% endif
        *inputs++ = held;
    }
%% elif has_gaps
    /* The scale is a power of 2, so with no FPU only the subtraction needs the library. */
    const float center = channel->center;
    const int32_t channel_shift = channel->shift;
    for (; sample < end; sample++) {
        const float centered = *sample - center;
        const int32_t bits = float_bits(&centered), shift = channel_shift - ((bits >> 23) & 0xff);
        if (shift > 8) {
            const int32_t size = ((bits & 0x7fffff) | 0x800000) >> (shift < 31 ? shift : 31);
            held = bits < 0 ? -size : size;
        } else if (!is_missing(sample)) {
            held = bits < 0 ? -32767 : 32767;
        }
        *inputs++ = held;
    }
%% else
    const int32_t base = channel->base, limit = channel->limit, factor = channel->factor;
    const int32_t fraction = channel->fraction, shift = channel->shift;
    for (; sample < end; sample++) {
        const int32_t away = *sample - base;
        const int32_t fine = (away > limit ? limit : away < -limit ? -limit : away) * factor - fraction;
        const int32_t size = (fine < 0 ? -fine : fine) >> shift;
        held = size < 32767 ? size : 32767;
        held = fine < 0 ? -held : held;
        *inputs++ = held;
    }
%% endif
    return held;
}

/* A sample of a made-up window: a triangle wave with noise${", and for an odd seed some gaps" if has_gaps else ""}. */
NOINLINE void make_up_sample(uint32_t seed, int channel, int t, feature_type *sample)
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

NOINLINE score_type read_made_up_samples(uint32_t seed, int channel, int first, int count, score_type held,
    score_type *inputs)
{
    for (int i = 0; i < count; i++) {
        feature_type sample;
        make_up_sample(seed, channel, first + i, &sample);
        held = scale_samples(&sample, &channels[channel], 1, held, inputs + i);
    }
    return held;
}

/* Writes a channel's inputs for `count` samples from number `first` on, all within the window, and returns the last.
 * `held` is the input before them, or 0 at the window's start, which a missing sample repeats. */
INLINE score_type read_samples(const struct window *window, int channel, int first, int count, score_type held,
    score_type *inputs)
{
    if (!window->samples) {
        return read_made_up_samples(window->seed, channel, first, count, held, inputs);
    }
    return scale_samples(window->samples + (int32_t)channel * LENGTH + first, &channels[channel], count, held, inputs);
}
