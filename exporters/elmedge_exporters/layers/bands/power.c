/* Adds a frame's power, with the emphasis of its higher bands undone, to each open window's sum. */
NOINLINE void ${layer}_add_frame(${name}_stream *stream, const struct frame *frame)
{
    const int open = windows_with(stream, 2);
    float power = 0.0f;
    for (int band = BANDS - 1; band >= 0; band--) {
        power = multiply_add(power, ${float_literal(ratio)}, frame->power[band]);
    }
    for (int later = 0; later < open; later++) {
        pool_of(stream, later)[${layer | upper}_POOL] += power;
    }
}
