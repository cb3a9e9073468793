/* ---- Dense members ---- */

#define BLOCK ${block} /* nodes that are held at once */
#define ROWS (OUTPUTS + OUTPUTS % 2)
#define NODE_BITS ${node_bits}
#define ANY_SPARSE ${any_sparse}
#define IS_RELU(member) ${is_relu}

enum { TANH, RELU };

struct node {
    int32_t bias, factor;
};

/* Nodes come in blocks, those that read most inputs first. For each block, `weights` has those nodes' rows and
 * then the outputs'. For each sparse node, `sources` has the number of its inputs and then their indices. */
struct dense {
    const FLASH int8_t *weights, *sparse_weights;
    const FLASH ${source_type} *sources;
    const FLASH struct node *nodes;
    const FLASH struct rescaling *outputs;
    int16_t count, full_nodes, activation;
};

${tables}

/* Adds four values times their weights to each of two sums. A row's four weights lie in the order 0, 2, 1, 3,
 * in which the dual multiply-accumulate unpacks them. */
INLINE void add_four(const FLASH int8_t **weights, const int16_t *x, int32_t *first, int32_t *second)
{
#if defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__) && defined(__ARMEL__) \
    && defined(__GNUC__)
    uint32_t low, high, one, other, pair;
    __asm__("ldrd %[low], %[high], %[x]\n\t"
            "ldrd %[one], %[other], [%[weights]], #8\n\t"
            "sxtb16 %[pair], %[one]\n\t"
            "sxtb16 %[one], %[one], ror #8\n\t"
            "smlad %[first], %[pair], %[low], %[first]\n\t"
            "smlad %[first], %[one], %[high], %[first]\n\t"
            "sxtb16 %[pair], %[other]\n\t"
            "sxtb16 %[other], %[other], ror #8\n\t"
            "smlad %[second], %[pair], %[low], %[second]\n\t"
            "smlad %[second], %[other], %[high], %[second]"
            : [first] "+r"(*first), [second] "+r"(*second), [weights] "+r"(*weights), [low] "=&r"(low),
              [high] "=&r"(high), [one] "=&r"(one), [other] "=&r"(other), [pair] "=&r"(pair)
            : [x] "m"(*(const struct four { int16_t values[4]; } ALIGNED *)(const void *)x));
#else
    const FLASH int8_t *w = *weights;
    *first += (int32_t)w[0] * x[0] + (int32_t)w[2] * x[1] + (int32_t)w[1] * x[2] + (int32_t)w[3] * x[3];
    *second += (int32_t)w[4] * x[0] + (int32_t)w[6] * x[1] + (int32_t)w[5] * x[2] + (int32_t)w[7] * x[3];
    *weights += 8;
#endif
}

/* The same for a multiple of four values. Only the DSP's few instructions are worth unrolling. */
INLINE void add_rows(const FLASH int8_t **weights, const int16_t *x, int count, int32_t *first, int32_t *second)
{
    int i;
#ifdef __ARM_FEATURE_SIMD32
    for (; count > ${most_unrolled}; count -= 16, x += 16) {
        UNROLLED
        for (i = 0; i < 16; i += 4) add_four(weights, x + i, first, second);
    }
    UNROLLED
#endif
    for (i = 0; i < count; i += 4) add_four(weights, x + i, first, second);
}

INLINE int16_t activated(int32_t sum, int32_t factor, int relu)
{
    int32_t z = scaled(sum, factor, 32);
    if (relu) {
        SATURATE(z, NODE_BITS);
        return (int16_t)z;
    }
    z += 4096;
    SATURATE(z, 13);
    return (int16_t)(tanh_table[z >> 6] + ((tanh_table[(z >> 6) + 1] - tanh_table[z >> 6]) * (z & 63) >> 6));
}

static void dense_run(int index, const feature_type *features, const int16_t *inputs, int32_t *outputs)
{
    const FLASH struct dense *member = &dense_members[index];
    const FLASH int8_t *weights = member->weights, *sparse_weight = member->sparse_weights;
    const FLASH ${source_type} *source = member->sources;
    const FLASH struct node *node = member->nodes;
    const int16_t *indexed = inputs;
    ALIGNED int16_t hidden[BLOCK];
    int32_t sums[ROWS], *sum;
    int first, output;
    (void)features;
    HOLD(indexed);
    CLEAR(hidden, BLOCK);
    CLEAR(sums, ROWS);
    for (first = 0; first < member->count; first += BLOCK) {
        const int full = member->full_nodes - first, all = member->count - first;
        int16_t *next = hidden, *end = hidden + (full < 0 ? 0 : full < BLOCK ? full : BLOCK);
        for (; next < end; next += 2, node += 2) {
            int32_t one = node[0].bias, other = node[1].bias;
            add_rows(&weights, inputs, INPUTS, &one, &other);
            next[0] = activated(one, node[0].factor, IS_RELU(member));
            next[1] = activated(other, node[1].factor, IS_RELU(member));
        }
        for (end = hidden + (all < BLOCK ? all : BLOCK); ANY_SPARSE && next < end; node++) {
            int terms = *source++;
            int32_t one = node->bias;
            do one += (int32_t)*sparse_weight++ * indexed[*source++];
            while (--terms);
            *next++ = activated(one, node->factor, IS_RELU(member));
        }
        /* Past the last node the weights are 0. */
        for (sum = sums; sum < sums + ROWS; sum += 2) {
            int32_t one = sum[0], other = sum[1];
            add_rows(&weights, hidden, BLOCK, &one, &other);
            sum[0] = one;
            sum[1] = other;
        }
    }
    for (output = 0; output < OUTPUTS; output++) outputs[output] = rescaled(sums[output], member->outputs[output]);
}
