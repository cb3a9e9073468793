${tables}

NOINLINE void ${layer}_add_frame(${name}_stream *stream, const struct frame *frame)
{
    int32_t *pending = stream->${layer}_pending;
    (void)frame;
    if (stream->age >= ${first_age} && must_pool(stream, (int)++*pending, ${first_age})) {
        pool_patches(${layer}_shape, stream, (int)*pending, ${layer | upper}_POOL);
        *pending = 0;
    }
}
