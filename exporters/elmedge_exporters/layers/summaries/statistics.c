/* The nodes are the statistics themselves. */
NOINLINE void ${layer}(const struct window *window, struct consumer *consumer)
{
    for (int channel = 0; channel < CHANNELS; channel++) {
        float statistics[${width}];
        ${layer}_channel(window, channel, statistics);
        consume(consumer, channel * ${width}, statistics, ${width});
    }
}
