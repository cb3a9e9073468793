/* A sample of a made-up sound: bursts of a triangle wave, whose pitch rises, in noise. */
INLINE sample_type made_up_sample(uint32_t seed, uint32_t place)
{
    uint32_t noise = (place + (seed << 24)) * (uint32_t)2654435761ul;
    noise = (noise ^ (noise >> 15)) * (uint32_t)2246822519ul;
    const int32_t phase = (int32_t)(place * (12u + 5u * seed + (place >> 9 & 15u)) & 1023u) - 512;
    const int32_t wave = (2 * (phase < 0 ? -phase : phase) - 512) * (int32_t)(place >> 7 & 31u);
    const int32_t counts = wave + ((int32_t)(noise >> 24) - 128) * (int32_t)(1u + seed % 4u * 5u);
    return ${"(float)counts * (1.0f / 32768)" if has_gaps else "(int16_t)counts"};
}

/* Returns as ${name}_predict does. */
INLINE int predict_made_up(${name}_stream *stream, uint32_t seed, result_type *results)
{
    ${name}_stream_init(stream);
    for (uint32_t place = 0; place < LENGTH; place++) {
        const sample_type sample = made_up_sample(seed, place);
        ${name}_add_sample(stream, &sample);
    }
    const int status = ${name}_predict(stream, results);
    ${name}_stream_init(stream);
    return status;
}
