/* ---- Dense members ---- */

#define BLOCK ${block} /* nodes that are held at once */
#define ROWS (READOUT_WIDTH + READOUT_WIDTH % 2)

struct node {
    int32_t bias, factor;
};

/* Nodes come in blocks. For each block, `weights` has the rows of the nodes that read every input, and then the
 * outputs' rows. */
struct dense {
    const FLASH table_int8 *weights;
    const FLASH struct node *nodes;
    const FLASH struct rescaling *outputs;
%% if any_sparse
    const FLASH table_int8 *sparse_weights;
    const FLASH ${source_type} *sources; /* for each sparse node, the number of its inputs and then their indices */
%% endif
    table_int16 n_nodes, full_nodes${", is_relu" if any_relu and any_tanh else ""};
};

${tables}

/* Adds four values times their weights to each of two sums. A row's four weights lie in the order 0, 2, 1, 3,
 * in which the dual multiply-accumulate unpacks them. */
INLINE void add_four(const FLASH table_int8 **weights, const int16_t *x, int32_t *first, int32_t *second)
{
#if defined(ARM_ASSEMBLY) && defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__) && defined(__ARMEL__)
    /* The constraint Uv allows just the addresses that ldrd can take. */
    typedef int64_t four_values __attribute__((aligned(4), may_alias));
    uint32_t low, high, upper_row, lower_row, pair;
    __asm__("ldrd %[low], %[high], %[x]\n\t"
            "ldrd %[upper_row], %[lower_row], [%[weights]], #8\n\t"
            "sxtb16 %[pair], %[upper_row]\n\t"
            "sxtb16 %[upper_row], %[upper_row], ror #8\n\t"
            "smlad %[first], %[pair], %[low], %[first]\n\t"
            "smlad %[first], %[upper_row], %[high], %[first]\n\t"
            "sxtb16 %[pair], %[lower_row]\n\t"
            "sxtb16 %[lower_row], %[lower_row], ror #8\n\t"
            "smlad %[second], %[pair], %[low], %[second]\n\t"
            "smlad %[second], %[lower_row], %[high], %[second]"
            : [first] "+r"(*first), [second] "+r"(*second), [weights] "+r"(*weights), [low] "=&r"(low),
              [high] "=&r"(high), [upper_row] "=&r"(upper_row), [lower_row] "=&r"(lower_row), [pair] "=&r"(pair)
            : [x] "Uv"(*(const four_values *)(const void *)x));
#else
    const FLASH table_int8 *w = *weights;
    *first += (int32_t)w[0] * x[0] + (int32_t)w[2] * x[1] + (int32_t)w[1] * x[2] + (int32_t)w[3] * x[3];
    *second += (int32_t)w[4] * x[0] + (int32_t)w[6] * x[1] + (int32_t)w[5] * x[2] + (int32_t)w[7] * x[3];
    *weights += 8;
#endif
}

/* The same for a multiple of four values. Only the DSP's few instructions are worth unrolling. */
INLINE void add_rows(const FLASH table_int8 **weights, const int16_t *x, int count, int32_t *first, int32_t *second)
{
#ifdef __ARM_FEATURE_SIMD32
%% if long_rows
    for (; count > ${most_unrolled}; count -= 16, x += 16) {
        UNROLLED(i, 4, add_four(weights, x + 4 * i, first, second));
    }
%% endif
    UNROLLED(i, count / 4, add_four(weights, x + 4 * i, first, second));
#else
    LOOPED(i, count / 4, add_four(weights, x + 4 * i, first, second));
#endif
}

INLINE int16_t activate(const FLASH struct dense *member, int32_t sum, int32_t factor)
{
    int32_t z = multiply_shift(sum, factor, 32);
%% if any_relu and any_tanh
    if (member->is_relu) {
        SATURATE(z, ${node_bits});
        return (int16_t)z;
    }
%% else
    (void)member;
%% endif
%% if any_tanh
    /* tanh is a table of 128 stretches from -4 to 4, each of 64 steps. */
    z += 4096;
    SATURATE(z, 13);
    return (int16_t)(tanh_table[z >> 6] + ((tanh_table[(z >> 6) + 1] - tanh_table[z >> 6]) * (z & 63) >> 6));
%% else
    SATURATE(z, ${node_bits});
    return (int16_t)z;
%% endif
}

static void dense_run(int index, const feature_type *features, const int16_t *inputs, int32_t *outputs)
{
    const FLASH struct dense *member = &dense_members[index];
    const FLASH table_int8 *weights = member->weights;
    const FLASH struct node *node = member->nodes;
    ALIGNED int16_t hidden[BLOCK];
    int32_t sums[ROWS];
%% if any_sparse
    const FLASH table_int8 *sparse_weight = member->sparse_weights;
    const FLASH ${source_type} *source = member->sources;
    const int16_t *indexed = inputs;
    IN_REGISTER(indexed);
%% endif
    (void)features;
    CLEAR(int16_t, hidden, BLOCK);
    CLEAR(int32_t, sums, ROWS);
    for (int first = 0; first < member->n_nodes; first += BLOCK) {
        const int full = member->full_nodes - first;
        int16_t *next = hidden, *end = hidden + (full < 0 ? 0 : full < BLOCK ? full : BLOCK);
        for (; next < end; next += 2, node += 2) {
            int32_t even = node[0].bias, odd = node[1].bias;
            add_rows(&weights, inputs, INPUTS, &even, &odd);
            next[0] = activate(member, even, node[0].factor);
            next[1] = activate(member, odd, node[1].factor);
        }
%% if any_sparse
        const int left = member->n_nodes - first;
        for (end = hidden + (left < BLOCK ? left : BLOCK); next < end; node++) {
            int terms = (int)*source++;
            int32_t sum = node->bias;
            do {
                sum += (int32_t)*sparse_weight++ * indexed[*source++];
            } while (--terms);
            *next++ = activate(member, sum, node->factor);
        }
%% endif
        /* Past the last node the weights are 0. */
        for (int32_t *pair = sums; pair < sums + ROWS; pair += 2) {
            int32_t even = pair[0], odd = pair[1];
            add_rows(&weights, hidden, BLOCK, &even, &odd);
            pair[0] = even;
            pair[1] = odd;
        }
    }
    for (int output = 0; output < READOUT_WIDTH; output++) {
        outputs[output] = rescale_output(sums[output], &member->outputs[output]);
    }
}
