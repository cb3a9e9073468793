/* ---- Nodes on a summary of the window, each of which reads ${"%d of its" % terms if sparse else "all of its %d" % terms} statistics ---- */

%% if integer
/* Statistics, biases and nodes have 12 bits of fraction, and weights 16. */
%% endif
struct ${kind}_node {
    score_type weights[${terms}], bias;
%% if sparse
    table_uint16 sources[${terms}];
%% endif
};

NOINLINE void run_${kind}_nodes(const FLASH struct ${kind}_node *node, int count, const score_type *statistics,
    struct consumer *consumer)
{
    for (int first = 0; first < count; first += ${block}) {
        const int size = count - first < ${block} ? count - first : ${block};
        score_type nodes[${block}];
        for (int i = 0; i < size; i++, node++) {
%% if integer
            int64_t sum = 0;
            UNROLLED(term, ${terms}, sum += (int64_t)node->weights[term] * statistics[${"node->sources[term]" if sparse else "term"}]);
            sum = (sum >> 16) + node->bias;
            nodes[i] = (int32_t)(sum > 4096 ? 4096 : sum < -4096 ? -4096 : sum);
%% else
            float sum = node->bias;
            UNROLLED(term, ${terms}, sum = multiply_add(node->weights[term], statistics[${"node->sources[term]" if sparse else "term"}], sum));
            nodes[i] = sum > 1.0f ? 1.0f : sum < -1.0f ? -1.0f : sum;
%% endif
        }
        consume(consumer, first, nodes, size);
    }
}
