%% set least = least_deviation if integer else float_literal(least_deviation)
${tables}

static void ${layer}(const struct window *window, struct consumer *consumer)
{
    run_filters(window, ${layer}_groups, ${groups}, ${layer}_filters, ${"%s, " % least if viewed else ""}consumer);
}
