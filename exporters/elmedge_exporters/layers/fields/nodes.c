/* ---- The nodes of receptive fields ---- */

struct field_scaling {
    float centers[2], scales[2];
};

/* `pooled` is the number of fields in the pool, which may have been padded. */
NOINLINE void run_fields(const FLASH struct field_scaling *scaling, int count, const float *pool, int pooled,
    struct consumer *consumer)
{
    const float *sums = pool + pooled + 1;
    for (int first = 0; first < count; first += ${block}) {
        const int size = count - first < ${block} ? count - first : ${block};
        float nodes[2 * ${block}];
        for (int i = 0; i < size; i++, scaling++) {
            const float excess = sqrtf(sums[first + i] / sums[pooled] + ${float_literal(least_excess)});
            nodes[2 * i] = (pool[first + i] - pool[pooled] - scaling->centers[0]) * scaling->scales[0];
            nodes[2 * i + 1] = (excess - scaling->centers[1]) * scaling->scales[1];
        }
        consume(consumer, 2 * first, nodes, 2 * size);
    }
}
