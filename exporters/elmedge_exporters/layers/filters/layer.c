${tables}

static void ${layer}(const struct window *window, struct consumer *consumer)
{
    run_filters(window, ${layer}_groups, ${groups}, ${layer}_filters, ${least_deviation + ", " if viewed else ""}consumer);
}
