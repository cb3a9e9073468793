/* ---- From a raw window to inputs ---- */

#define CHANNELS ${NAME}_N_CHANNELS
#define LENGTH ${NAME}_WINDOW
#define GAP ${gap} /* zeros before and after each channel's inputs, which filters read as padding */
#define ONE ${one} /* as an input */
#define FARTHEST ${farthest}f
#define channel_of(inputs, channel) ((inputs) + GAP + (int32_t)(channel) * (LENGTH + GAP))

${tables}

static int encode(const float *window, input_type *inputs)
{
    int channel, t;
    for (channel = 0; channel < CHANNELS; channel++) {
        input_type held = 0;
        CLEAR(inputs, GAP);
        inputs += GAP;
        for (t = 0; t < LENGTH; t++, window++) {
            const float z = (*window - centers[channel]) * scales[channel];
            if (magnitude(z) <= bits_of(FARTHEST)) held = (input_type)(z * ONE);
            else if (isinf(*window)) return ${NAME}_ERROR_INFINITE;
            else if (!isnan(z)) held = (input_type)((z < 0.0f ? -FARTHEST : FARTHEST) * ONE);
            *inputs++ = held;
        }
    }
    CLEAR(inputs, GAP);
    return 0;
}

/* The made-up window that a seed stands for: a random walk, whose roughness, size and gaps the seed also sets. */
static const float *probe_window(uint32_t seed, float *window)
{
    const int memory = (int)(seed / 2 % 4);
    const float size = (float)(1 << (seed / 8 % 4)) / (float)(512 << memory);
    uint32_t state = seed, level = (uint32_t)128 << memory;
    int32_t i;
    for (i = 0; i < FEATURES; i++) {
        state = (uint32_t)(state * 1664525ul + 1013904223ul);
        level += (state >> 24) - (level >> memory);
        window[i] = centers[i / LENGTH] + (float)((int32_t)level - (128 << memory)) * size / scales[i / LENGTH];
        if (seed % 2 && (state >> 16) % 32 == 0) window[i] = NAN;
    }
    return window;
}

/* ---- Streams ---- */

void ${name}_stream_init(${name}_stream *stream)
{
    if (!stream) return;
    stream->next = 0;
    stream->awaited = LENGTH;
}

static void reverse(float *first, float *last)
{
    for (; first < last; first++, last--) {
        const float kept = *first;
        *first = *last;
        *last = kept;
    }
}

int ${name}_push(${name}_stream *stream, const float *sample, result_type *results)
{
    int channel;
    if (!stream || !sample || !results) return ${name}_predict(0, results);
    if (stream->next < 0 || stream->next >= LENGTH || !stream->awaited) ${name}_stream_init(stream);
    for (channel = 0; channel < CHANNELS; channel++) {
        stream->ring[(int32_t)channel * LENGTH + stream->next] = sample[channel];
    }
    if (++stream->next == LENGTH) stream->next = 0;
    if (--stream->awaited) return ${NAME}_NOT_READY;
    /* Turning the ring in place, until its oldest sample is first, saves the RAM of a copy. */
    for (channel = 0; channel < CHANNELS && stream->next; channel++) {
        float *first = stream->ring + (int32_t)channel * LENGTH, *last = first + LENGTH - 1;
        reverse(first, first + stream->next - 1);
        reverse(first + stream->next, last);
        reverse(first, last);
    }
    stream->next = 0;
    stream->awaited = ${NAME}_STRIDE;
    return ${name}_predict(stream->ring, results);
}
