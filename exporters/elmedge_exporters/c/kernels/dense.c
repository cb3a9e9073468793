/* ---- Dense members ---- */

#define LANES ${lanes} /* nodes that are computed side by side */
#define SKIP_ZEROS ${skip_zeros} /* whether enough inputs are one-hots and flags to be worth a test */
#define ANY_SPARSE ${any_sparse}
#define IS_RELU(member) ${is_relu}
#define BY_NODE (PARTS == 1 && OUTPUTS <= ${most_held}) /* whether the outputs' sums fit in scalar registers */

enum { TANH, RELU }; /* sigmoid(x) is (1 + tanh(x / 2)) / 2, and the halves are in the weights */

/* Nodes come in blocks of LANES, those that read most inputs first. A block's weights are a row for each
 * input, as wide as it has such nodes; then its sparse nodes' weights; then a row of LANES for each output.
 * For each sparse node, `sources` has the number of its inputs and then their indices. */
struct dense {
    const FLASH weight_type *weights;
    const FLASH ${source_type} *sources;
    const FLASH float *bias, *intercept;
#if WEIGHT_BITS == 8
    const FLASH float *node_scale;
#endif
#if WEIGHT_BITS != 32
    const FLASH float *output_scale;
#endif
    int16_t nodes, full_nodes, activation;
};

${tables}

/* A minimax ratio of polynomials, within 4e-7 of tanh up to TANH_LIMIT, where tanh has reached 1. */
#define TANH_LIMIT 8.5f
INLINE float rational_tanh(float x)
{
    const float x2 = x * x, x4 = x2 * x2, x6 = x4 * x2, x8 = x4 * x4;
    const float above = multiply_add(3.5370796e-3f, x4, multiply_add(0.1341586f, x2, 1.0f));
    const float below = multiply_add(2.6034495e-2f, x4, multiply_add(0.46749187f, x2, 1.0f));
    return x * multiply_add(1.4333048e-8f, x8, multiply_add(2.12994e-5f, x6, above))
           / multiply_add(8.1718974e-7f, x8, multiply_add(3.353774e-4f, x6, below));
}

/* Rows are always read LANES wide. Lanes past the width hold nothing of use. */
static void sum_full_nodes(const FLASH weight_type *row, int width, const float *inputs, float *RESTRICT hidden)
{
    float sums[LANES];
    int input, lane;
    UNROLLED
    for (lane = 0; lane < LANES; lane++) sums[lane] = 0.0f;
    for (input = 0; input < INPUTS; input++, row += width) {
        if (SKIP_ZEROS && inputs[input] == 0.0f) continue;
        UNROLLED
        for (lane = 0; lane < LANES; lane++) sums[lane] = multiply_add(inputs[input], widen(row[lane]), sums[lane]);
    }
    UNROLLED
    for (lane = 0; lane < LANES; lane++) hidden[lane] = sums[lane];
}

#if WEIGHT_BITS == 8
#define biased(sum, node) multiply_add(sum, member->node_scale[node], member->bias[node])
#else
#define biased(sum, node) ((sum) + member->bias[node])
#endif
#define tamed(x) (fabsf(x) > TANH_LIMIT ? copysignf(TANH_LIMIT, x) : (x)) /* NaN stays NaN */

/* Activates a block's nodes, and adds them to the outputs. */
INLINE void read_out(const FLASH struct dense *member, int first, int width, float *RESTRICT hidden,
                     const FLASH weight_type *row, float *RESTRICT parts)
{
    int output, lane;
#if BY_NODE
    for (lane = 0; lane < width; lane++, row++) {
        float node = biased(hidden[lane], first + lane);
        if (!IS_RELU(member)) node = rational_tanh(tamed(node));
        else if (node <= 0.0f) continue;
        UNROLLED
        for (output = 0; output < OUTPUTS; output++) {
            parts[output] = multiply_add(node, widen(row[output * LANES]), parts[output]);
        }
    }
#else
    int part;
    for (lane = 0; lane < LANES; lane++) hidden[lane] = biased(hidden[lane], first + lane);
    if (IS_RELU(member)) {
        for (lane = 0; lane < LANES; lane++) hidden[lane] = 0.5f * (hidden[lane] + fabsf(hidden[lane]));
    } else {
        /* In one loop these two would need a branch, and would not be vectorised. */
        for (lane = 0; lane < LANES; lane++) hidden[lane] = tamed(hidden[lane]);
        for (lane = 0; lane < LANES; lane++) hidden[lane] = rational_tanh(hidden[lane]);
    }
    (void)width; /* past it, the weights are 0 */
    for (output = 0; output < OUTPUTS; output++, row += LANES) {
        float weights[LANES];
        UNROLLED
        for (lane = 0; lane < LANES; lane++) weights[lane] = widen(row[lane]);
        for (part = 0; part < PARTS; part++) {
            float sum = hidden[part] * weights[part];
            UNROLLED
            for (lane = PARTS; lane < LANES; lane += PARTS) {
                sum = multiply_add(hidden[lane + part], weights[lane + part], sum);
            }
            parts[output * PARTS + part] += sum;
        }
    }
#endif
}

static void dense_run(int index, const feature_type *features, const float *inputs, float *outputs)
{
    const FLASH struct dense *member = &dense_members[index];
    const FLASH weight_type *weights = member->weights;
    const FLASH ${source_type} *source = member->sources;
    float parts[OUTPUTS * PARTS], hidden[LANES];
    int first, output, part;
    (void)features;
    HOLD(inputs);
    CLEAR(hidden, LANES);
    CLEAR(parts, OUTPUTS * PARTS);
    for (first = 0; first < member->nodes; first += LANES, weights += OUTPUTS * LANES) {
        const int width = member->nodes - first < LANES ? member->nodes - first : LANES;
        int lane = 0;
        if (first < member->full_nodes) {
            lane = member->full_nodes - first < LANES ? member->full_nodes - first : LANES;
            sum_full_nodes(weights, lane, inputs, hidden);
            weights += (int32_t)INPUTS * lane;
        }
        for (; ANY_SPARSE && lane < width; lane++) {
            int terms = *source++;
            float sum = 0.0f;
            do sum = multiply_add(inputs[*source++], widen(*weights++), sum);
            while (--terms);
            hidden[lane] = sum;
        }
        read_out(member, first, width, hidden, weights, parts);
    }
    for (output = 0; output < OUTPUTS; output++) {
        float sum = parts[output * PARTS];
        for (part = 1; part < PARTS; part++) sum += parts[output * PARTS + part];
#if WEIGHT_BITS != 32
        sum *= member->output_scale[output];
#endif
        outputs[output] = sum + member->intercept[output];
    }
}
