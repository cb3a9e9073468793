/* The node is the log of the window's mean power. */
NOINLINE void ${layer}(const struct window *window, struct consumer *consumer)
{
    const float loudness = logarithm(window->pool[${layer | upper}_POOL] / (WINDOW_FRAMES - 1));
    consume(consumer, 0, &loudness, 1);
}
