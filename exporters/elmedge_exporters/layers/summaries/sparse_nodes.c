/* ---- Sparse nodes on a summary of the window ---- */

%% if integer
/* Statistics, biases and nodes have 12 bits of fraction, and weights 16. */
%% endif
struct sparse_node {
    score_type weights[${fan_in}], bias;
    table_uint16 sources[${fan_in}];
};

NOINLINE void run_sparse_nodes(const FLASH struct sparse_node *node, int count, const score_type *statistics,
    struct consumer *consumer)
{
    for (int first = 0; first < count; first += ${block}) {
        const int size = count - first < ${block} ? count - first : ${block};
        score_type nodes[${block}];
        for (int i = 0; i < size; i++, node++) {
%% if integer
            int64_t sum = 0;
            UNROLLED(term, ${fan_in}, sum += (int64_t)node->weights[term] * statistics[node->sources[term]]);
            sum = (sum >> 16) + node->bias;
            nodes[i] = (int32_t)(sum > 4096 ? 4096 : sum < -4096 ? -4096 : sum);
%% else
            float sum = node->bias;
            UNROLLED(term, ${fan_in}, sum = multiply_add(node->weights[term], statistics[node->sources[term]], sum));
            nodes[i] = sum > 1.0f ? 1.0f : sum < -1.0f ? -1.0f : sum;
%% endif
        }
        consume(consumer, first, nodes, size);
    }
}
