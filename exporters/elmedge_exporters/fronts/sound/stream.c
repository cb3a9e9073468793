/* ---- Streams ---- */

#define OPEN_WINDOWS ${slots}

/* Sets the mark in `ring`, and the address that says whether an answer is due. */
NOINLINE void mark_stream(${name}_stream *stream, int due)
{
    unsigned char *bytes = (unsigned char *)stream->ring;
    const uintptr_t address = due ? (uintptr_t)stream->ring : 0;
    for (int byte = 0; byte < MARK_BYTES; byte++) {
        bytes[byte] = MARK_AT(byte);
    }
    for (size_t byte = 0; byte < sizeof address; byte++) {
        bytes[MARK_BYTES + byte] = (unsigned char)(address >> 8 * byte);
    }
}

void ${name}_stream_init(${name}_stream *stream)
{
    if (stream) {
        const struct open_windows windows = {stream->pools, OPEN_WINDOWS};
        start_framer(&stream->framer, &windows);
        mark_stream(stream, 0);
    }
}

/* Before more samples: a stream that was never begun is begun, and an answer that was due no longer is. */
INLINE void resume(${name}_stream *stream)
{
    const ${name}_framer *framer = &stream->framer;
    if ((uint32_t)framer->awaited - 1u >= FRAME_SIZE + HOP || (unsigned)framer->oldest >= OPEN_WINDOWS) {
        ${name}_stream_init(stream);
    } else if (framer->awaited == HOP && framer->age == WINDOW_FRAMES) {
        mark_stream(stream, 0);
    }
}

int ${name}_add_sample(${name}_stream *stream, const feature_type *sample)
{
    if (!stream || !sample) {
        return 0;
    }
    const struct open_windows windows = {stream->pools, OPEN_WINDOWS};
    resume(stream);
    if (!add_to_frame(&stream->framer, &windows, sample)) {
        return 0;
    }
    mark_stream(stream, 1);
    return 1;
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
    const struct open_windows windows = {stream->pools, OPEN_WINDOWS};
    ${name}_framer *framer = &stream->framer;
    while (taken < count && !*due) {
        resume(stream);
        /* The first few samples of a recording lie in no frame, and are written over. */
        const int32_t awaited = framer->awaited, room = awaited > FRAME_SIZE ? awaited - FRAME_SIZE : awaited;
        const size_t part = count - taken < (size_t)room ? count - taken : (size_t)room;
        float *place = framer->samples + (awaited > FRAME_SIZE ? 0 : FRAME_SIZE - awaited);
        const int16_t *sample = samples + taken;
        for (size_t left = part / 8; left; left--) {
            UNROLLED
            for (int i = 0; i < 8; i++) {
                *place++ = (float)*sample++;
            }
        }
        for (size_t left = part % 8; left; left--) {
            *place++ = (float)*sample++;
        }
%% if has_gaps
        framer->latest[0] = place[-1];
%% endif
        taken += part;
        framer->awaited -= (int32_t)part;
        *due = !framer->awaited && add_frame(framer, &windows);
    }
    if (*due) {
        mark_stream(stream, 1);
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
            status = ${name}_predict(stream->ring, results);
        }
    }
    return status;
}
