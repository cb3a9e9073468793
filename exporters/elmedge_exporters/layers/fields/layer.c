${tables}

static void ${layer}(const struct window *window, struct consumer *consumer)
{
    run_fields(${layer}_scaling, ${count}, window->pool + ${layer | upper}_POOL, ${pooled}, consumer);
}
