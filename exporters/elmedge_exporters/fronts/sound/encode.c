INLINE int is_due(const ${name}_stream *stream)
{
    return stream->awaited == HOP && stream->age == WINDOW_FRAMES;
}

static int encode(const ${name}_stream *stream, struct window *window)
{
    if (!is_due(stream)) {
        return ${NAME}_NOT_READY;
    }
    window->stream = stream;
    window->pool = ${"stream->pools + stream->oldest * POOL_SIZE" if pool_size else "0"};
    return stream->spoilt ? ${NAME}_ERROR_INFINITE : 0;
}
