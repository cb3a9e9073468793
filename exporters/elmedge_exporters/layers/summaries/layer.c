${tables}

NOINLINE void ${layer}(const struct window *window, struct consumer *consumer)
{
    score_type statistics[CHANNELS * ${width}];
    for (int channel = 0; channel < CHANNELS; channel++) {
        ${layer}_channel(window, channel, statistics + channel * ${width});
    }
    run_${kind}_nodes(${layer}_nodes, ${nodes}, statistics, consumer);
}
