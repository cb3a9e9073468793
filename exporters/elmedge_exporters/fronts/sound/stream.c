/* ---- Streams ---- */

NOINLINE void clear_pool(float *pool)
{
%% for macro, _, peaks, sums in pools if peaks + sums
    LOOPED(i, ${peaks + sums}, pool[${macro} + i] = i < ${peaks} ? -1e30f : 0.0f);
%% endfor
}

void ${name}_stream_init(${name}_stream *stream)
{
    if (stream) {
        for (size_t byte = 0; byte < sizeof *stream; byte++) {
            ((unsigned char *)stream)[byte] = 0;
        }
        stream->awaited = FRAME_SIZE + ${skipped}; /* a window's last frame ends at its last sample */
%% if pool_size
        LOOPED(later, OPEN_WINDOWS, clear_pool(pool_of(stream, later)));
%% endif
    }
}

/* Begins a stream that never was begun, rather than write outside it. */
INLINE void begin_if_unused(${name}_stream *stream)
{
    if ((uint32_t)stream->awaited - 1u >= FRAME_SIZE + HOP || (uint32_t)stream->oldest >= OPEN_WINDOWS) {
        ${name}_stream_init(stream);
    }
}

/* Takes the frame that has just been filled. Returns 1 if that completes the oldest window. */
NOINLINE int add_frame(${name}_stream *stream)
{
    if (stream->age == WINDOW_FRAMES) {
%% if pool_size
        clear_pool(pool_of(stream, 0));
        stream->oldest = (stream->oldest + 1) % OPEN_WINDOWS;
%% endif
        stream->age -= STRIDE_FRAMES;
    }
    if (++stream->age > 0) {
        struct frame frame;
        analyse_frame(stream, &frame);
%% for call in each_frame
        ${call}(stream, &frame);
%% endfor
    }
    /* Volatile, or GCC would call memmove, which a small C library runs a byte at a time. */
    volatile sample_type *sample = stream->samples;
    for (; sample < stream->samples + (FRAME_SIZE - HOP) / 16 * 16; sample += 16) {
        UNROLLED(i, 16, sample[i] = sample[HOP + i]);
    }
    LOOPED(i, (FRAME_SIZE - HOP) % 16, sample[i] = sample[HOP + i]);
    stream->awaited = HOP;
    stream->spoilt = stream->spoilt > HOP ? stream->spoilt - HOP : 0;
    stream->windows += stream->age == WINDOW_FRAMES && stream->windows < 2;
    return stream->age == WINDOW_FRAMES;
}

int ${name}_add_sample(${name}_stream *stream, const sample_type *sample)
{
    if (!stream || !sample) {
        return 0;
    }
    begin_if_unused(stream);
    /* The first few samples of a recording lie in no frame, and are written over. */
    const int32_t place = stream->awaited > FRAME_SIZE ? 0 : FRAME_SIZE - stream->awaited;
    stream->awaited--;
%% if has_gaps
    const float farthest = ${float_literal(farthest)};
    float value = *sample * 32768.0f;
    if (float_magnitude(sample) > float_bits(&farthest)) {
        value = (float_bits(sample) < 0 ? -farthest : farthest) * 32768.0f;
        if (is_missing(sample)) {
            value = stream->samples[place ? place - 1 : 0];
        } else if (is_infinite(sample)) {
            stream->spoilt = LENGTH + HOP - stream->awaited;
        }
    }
%% endif
    stream->samples[place] = ${"value" if has_gaps else "*sample"};
    return !stream->awaited && add_frame(stream);
}

size_t ${name}_add_block(${name}_stream *stream, const int16_t *samples, size_t count, int *due)
{
    size_t taken = 0;
    if (due) {
        *due = 0;
    }
    if (!stream || !samples || !due) {
        return count;
    }
    begin_if_unused(stream);
    while (taken < count && !*due) {
        const int32_t awaited = stream->awaited, room = awaited > FRAME_SIZE ? 1 : awaited;
        const size_t part = count - taken < (size_t)room ? count - taken : (size_t)room;
        sample_type *place = stream->samples + (awaited > FRAME_SIZE ? 0 : FRAME_SIZE - awaited);
        const int16_t *sample = samples + taken;
        for (size_t left = part / 16; left; left--, place += 16, sample += 16) {
            UNROLLED(i, 16, place[i] = (sample_type)sample[i]);
        }
        LOOPED(i, (int)(part % 16), place[i] = (sample_type)sample[i]);
        taken += part;
        stream->awaited -= (int32_t)part;
        *due = !stream->awaited && add_frame(stream);
    }
    return taken;
}

int ${name}_push_block(${name}_stream *stream, const int16_t *samples, size_t count, result_type *results)
{
    int status = ${NAME}_NOT_READY, due;
    if (!stream || !samples || !results) {
        return ${name}_predict(0, results);
    }
    for (size_t taken = 0; taken < count;) {
        taken += ${name}_add_block(stream, samples + taken, count - taken, &due);
        if (due) {
            status = ${name}_predict(stream, results);
        }
    }
    return status;
}
