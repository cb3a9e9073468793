/* ---- Reading a window ----
 *
 * No scaled copy of the window is made. Each layer reads the stretch that it needs, with read_samples. */

#define CHANNELS ${NAME}_N_CHANNELS
#define LENGTH ${NAME}_WINDOW
#define INPUTS 1
#define WINDOW_OF(stream) ((stream)->ring)

struct window {
    score_type (*read)(const struct window *window, int channel, int first, int count, score_type held, score_type *inputs);
    const sample_type *samples;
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

INLINE score_type scale_samples(const feature_type *sample, const FLASH struct channel *channel, int count,
    score_type held, score_type *RESTRICT inputs)
{
    const feature_type *end = sample + count;
%% if not integer
    const float center = channel->center, scale = channel->scale;
    for (; sample < end; sample++) {
        const float input = ((float)*sample - center) * scale;
%% if has_gaps or reaches_farthest
        const float farthest = ${float_literal(largest)};
        if (float_magnitude(&input) <= float_bits(&farthest)) {
            held = input;
        } else ${"if (!is_missing(sample)) " if has_gaps else ""}{
            held = float_bits(&input) < 0 ? -farthest : farthest;
        }
%% else
        held = input;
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

static score_type read_given(const struct window *window, int channel, int first, int count, score_type held,
    score_type *inputs)
{
    return scale_samples(window->samples + (int32_t)channel * LENGTH + first, &channels[channel], count, held, inputs);
}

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
    window->read = read_given;
    return 0;
}

/* Writes a channel's inputs for `count` samples from number `first` on, all within the window, and returns the last.
 * `held` is the input before them, or 0 at the window's start, which a missing sample repeats. */
INLINE score_type read_samples(const struct window *window, int channel, int first, int count, score_type held,
    score_type *inputs)
{
    return window->read(window, channel, first, count, held, inputs);
}
