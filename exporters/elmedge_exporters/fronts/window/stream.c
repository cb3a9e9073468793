/* ---- Streams ---- */

void ${name}_stream_init(${name}_stream *stream)
{
    if (stream) {
        stream->next = stream->windows = 0;
        stream->awaited = LENGTH;
    }
}

NOINLINE void reverse(sample_type *first, sample_type *last)
{
    for (; first < last; first++, last--) {
        const sample_type kept = *first;
        *first = *last;
        *last = kept;
    }
}

int ${name}_add_sample(${name}_stream *stream, const sample_type *sample)
{
    if (!stream || !sample) {
        return 0;
    }
    if (stream->next < 0 || stream->next >= LENGTH || !stream->awaited) {
        ${name}_stream_init(stream);
    }
    for (int channel = 0; channel < CHANNELS; channel++) {
        stream->ring[(int32_t)channel * LENGTH + stream->next] = sample[channel];
    }
    stream->next = stream->next + 1 < LENGTH ? stream->next + 1 : 0;
    if (--stream->awaited) {
        return 0;
    }
    /* Turning the ring in place, until its oldest sample is first, saves the RAM of a copy. */
    for (int channel = 0; channel < CHANNELS && stream->next; channel++) {
        sample_type *first = stream->ring + (int32_t)channel * LENGTH, *last = first + LENGTH - 1;
        reverse(first, first + stream->next - 1);
        reverse(first + stream->next, last);
        reverse(first, last);
    }
    stream->next = 0;
    stream->awaited = ${NAME}_STRIDE;
    stream->windows = stream->windows ? 2 : 1;
    return 1;
}
