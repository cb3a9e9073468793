/* ---- From samples to a window's pool ---- */

NOINLINE void clear_pool(float *pool)
{
    for (int i = 0; i < POOL_SIZE; i++) {
        const int is_peak = 0
%% for layer in pools
            || (unsigned)(i - ${layer.name | upper}_POOL) < ${layer.peaks}u${";" if loop.last else ""}
%% endfor
        pool[i] = is_peak ? -1e30f : 0.0f;
    }
}

NOINLINE void start_framer(${name}_framer *framer, const struct open_windows *windows)
{
    unsigned char *bytes = (unsigned char *)framer;
    for (size_t byte = 0; byte < sizeof *framer; byte++) {
        bytes[byte] = 0;
    }
    framer->awaited = FRAME_SIZE + ${skipped}; /* a window's last frame ends at its last sample */
    for (int i = 0; i < windows->count; i++) {
        clear_pool(pool_of(framer, windows, i));
    }
}

/* Takes the frame that has just been filled. Returns 1 if that completes the oldest window. */
NOINLINE int add_frame(${name}_framer *framer, const struct open_windows *windows)
{
    if (framer->age == WINDOW_FRAMES) {
        clear_pool(pool_of(framer, windows, 0));
        framer->oldest = (framer->oldest + 1) % windows->count;
        framer->age -= STRIDE_FRAMES;
    }
    if (++framer->age > 0) {
        struct frame frame;
        analyse_frame(framer->samples, &frame);
%% for call in before
        ${call}(framer, &frame);
%% endfor
%% for layer in pools
        ${layer.name}_pool(framer, &frame, windows);
%% endfor
    }
    /* Volatile, or GCC would call memmove, which a small C library runs a byte at a time. */
    volatile float *sample = framer->samples;
    for (; sample < framer->samples + (FRAME_SIZE - HOP) / 8 * 8; sample += 8) {
        UNROLLED
        for (int i = 0; i < 8; i++) {
            sample[i] = sample[HOP + i];
        }
    }
    for (; sample < framer->samples + FRAME_SIZE - HOP; sample++) {
        *sample = sample[HOP];
    }
    framer->awaited = HOP;
    framer->spoilt = framer->spoilt > HOP ? framer->spoilt - HOP : 0;
    return framer->age == WINDOW_FRAMES;
}

/* Returns 1 if the sample completes the oldest window. */
INLINE int add_to_frame(${name}_framer *framer, const struct open_windows *windows, const feature_type *sample)
{
    const int32_t place = FRAME_SIZE - framer->awaited--;
%% if has_gaps
    const float farthest = ${float_literal(farthest)};
    float value = *sample * 32768.0f;
    if (float_magnitude(sample) > float_bits(&farthest)) {
        value = (float_bits(sample) < 0 ? -farthest : farthest) * 32768.0f;
        if (is_missing(sample)) {
            value = framer->latest[0];
        } else if (is_infinite(sample)) {
            framer->spoilt = LENGTH + HOP - framer->awaited;
        }
    }
    framer->latest[0] = value;
%% else
    const float value = (float)*sample;
%% endif
    if (place >= 0) {
        framer->samples[place] = value;
    }
    return !framer->awaited && add_frame(framer, windows);
}

/* A sample of a made-up sound: bursts of a triangle wave, whose pitch rises, in noise. */
INLINE feature_type made_up_sample(uint32_t seed, uint32_t place)
{
    uint32_t noise = (place + (seed << 24)) * (uint32_t)2654435761ul;
    noise = (noise ^ (noise >> 15)) * (uint32_t)2246822519ul;
    const int32_t phase = (int32_t)(place * (12u + 5u * seed + (place >> 9 & 15u)) & 1023u) - 512;
    const int32_t wave = (2 * (phase < 0 ? -phase : phase) - 512) * (int32_t)(place >> 7 & 31u);
    const int32_t counts = wave + ((int32_t)(noise >> 24) - 128) * (int32_t)(1u + seed % 4u * 5u);
    return ${"(float)counts * (1.0f / 32768)" if has_gaps else "(int16_t)counts"};
}

/* Pools a whole window of samples or, if they are NULL, the made-up window of a seed. Returns 0 or an error code. */
NOINLINE int pool_samples(const feature_type *samples, uint32_t seed, struct window *window)
{
    ${name}_framer framer;
    const struct open_windows windows = {window->pool, 1};
    start_framer(&framer, &windows);
    for (int32_t place = 0; place < LENGTH; place++) {
        const feature_type made_up = samples ? 0 : made_up_sample(seed, (uint32_t)place);
        add_to_frame(&framer, &windows, samples ? samples + place : &made_up);
    }
    return framer.spoilt ? ${NAME}_ERROR_INFINITE : 0;
}

/* A stream's `ring` stands for its window, wherever features are taken. It begins with a mark that no sound has, and
 * while an answer is due the stream's address follows. */
#define MARK_BYTES 16
#define MARK_AT(byte) ((unsigned char)(0x5b + 0x9d * (byte)))

INLINE int is_stream(const feature_type *features)
{
    int byte = 0;
    while (byte < MARK_BYTES && ((const unsigned char *)features)[byte] == MARK_AT(byte)) {
        byte++;
    }
    return byte == MARK_BYTES;
}

static int encode(const feature_type *features, struct window *window)
{
    if (!is_stream(features)) {
        return pool_samples(features, 0, window);
    }
    const ${name}_stream *stream = (const ${name}_stream *)(const void *)features;
    const uintptr_t address = (uintptr_t)features;
    for (size_t byte = 0; byte < sizeof address; byte++) {
        if (((const unsigned char *)features)[MARK_BYTES + byte] != (unsigned char)(address >> 8 * byte)) {
            return ${NAME}_NOT_READY;
        }
    }
    const volatile float *pool = stream->pools + (int32_t)stream->framer.oldest * POOL_SIZE;
    for (int i = 0; i < POOL_SIZE; i++) {
        window->pool[i] = pool[i];
    }
    return stream->framer.spoilt ? ${NAME}_ERROR_INFINITE : 0;
}
