static void ${layer}(const struct window *window, struct consumer *consumer)
{
    float best[${places}];
    const ${name}_stream *stream = window->stream;
    run_paths(${layer}_shape, stream->${layer}_scores, (int)stream->${layer}_counts[1], best, consumer);
}
