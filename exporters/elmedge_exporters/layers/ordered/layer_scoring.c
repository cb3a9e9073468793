${tables}

NOINLINE void ${layer}_add_frame(${name}_stream *stream, const struct frame *frame)
{
    int32_t *const pending = stream->${layer}_counts, *const oldest = pending + 1;
    (void)frame;
    *pending += ends_a_place(stream);
    if ((WINDOW_FRAMES - stream->age) % (2 * TILE) == 0) { /* so that a window's end completes a tile */
        score_parts(${layer}_shape, stream, (int)*pending, stream->${layer}_scores, (int)*oldest);
        *oldest = (*oldest + *pending) % ${layer}_shape->places;
        *pending = 0;
    }
}
