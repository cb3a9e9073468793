/* ---- Dense members ---- */

#define LANES ${lanes} /* nodes that are computed side by side */
#define SKIP_ZEROS ${skip_zeros} /* whether enough inputs are one-hots and flags to be worth a test */

enum { TANH, RELU }; /* sigmoid(x) is (1 + tanh(x / 2)) / 2, and the halves are in the weights */

/* Nodes come in blocks of LANES, and the last block may be narrower. A block's weights are a row
 * for each input, then a row for each output. Rows are always read LANES wide, so every array
 * that is read that way ends in enough zeros. */
struct dense {
    const weight_type *weights;
    const float *bias;
    const float *intercept;
#if WEIGHT_BITS == 8
    const float *node_scale;
#endif
#if WEIGHT_BITS != 32
    const float *output_scale;
#endif
    int16_t nodes, activation;
};

${tables}

/* A minimax ratio of polynomials, within 4e-7 of tanh up to TANH_LIMIT, where tanh has reached 1. */
#define TANH_LIMIT 8.5f
static inline float rational_tanh(float x)
{
    const float x2 = x * x, x4 = x2 * x2, x6 = x4 * x2, x8 = x4 * x4;
    const float above = 1.0f + 0.1341586f * x2 + 3.5370796e-3f * x4 + 2.12994e-5f * x6 + 1.4333048e-8f * x8;
    const float below = 1.0f + 0.46749187f * x2 + 2.6034495e-2f * x4 + 3.353774e-4f * x6 + 8.1718974e-7f * x8;
    return x * above / below;
}

/* The values of the block of nodes that begins at `first`. Lanes past its width hold nothing of use. */
static void run_nodes(const struct dense *member, int first, int width, const weight_type *row,
                      const float *inputs, float *RESTRICT hidden)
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
    for (lane = 0; lane < LANES; lane++) {
#if WEIGHT_BITS == 8
        sums[lane] *= member->node_scale[first + lane];
#endif
        hidden[lane] = sums[lane] + member->bias[first + lane];
    }
    if (member->activation == TANH) {
        /* In one loop these two would need a branch, and would not be vectorised. NaN stays NaN. */
        for (lane = 0; lane < LANES; lane++) {
            hidden[lane] = fabsf(hidden[lane]) > TANH_LIMIT ? copysignf(TANH_LIMIT, hidden[lane]) : hidden[lane];
        }
        for (lane = 0; lane < LANES; lane++) hidden[lane] = rational_tanh(hidden[lane]);
    } else {
        UNROLLED
        for (lane = 0; lane < LANES; lane++) hidden[lane] = 0.5f * (hidden[lane] + fabsf(hidden[lane]));
    }
}

static void add_to_outputs(const float *hidden, int width, const weight_type *row, float (*RESTRICT parts)[PARTS])
{
    int output, part, lane;
    for (output = 0; output < OUTPUTS; output++, row += width) {
        float weights[LANES];
        UNROLLED
        for (lane = 0; lane < LANES; lane++) weights[lane] = widen(row[lane]);
        for (part = 0; part < PARTS; part++) {
            float sum = hidden[part] * weights[part];
            UNROLLED
            for (lane = PARTS; lane < LANES; lane += PARTS) {
                sum = multiply_add(hidden[lane + part], weights[lane + part], sum);
            }
            parts[output][part] += sum;
        }
    }
}

static void dense_run(int index, const feature_type *features, const float *inputs, float *outputs)
{
    const struct dense *member = &dense_members[index];
    const weight_type *weights = member->weights;
    float parts[OUTPUTS][PARTS] = {{0.0f}};
    int first, lane, output, part;
    (void)features;
    for (first = 0; first < member->nodes; first += LANES) {
        const int width = member->nodes - first < LANES ? member->nodes - first : LANES;
        float hidden[LANES];
        run_nodes(member, first, width, weights, inputs, hidden);
        weights += (int32_t)INPUTS * width;
        for (lane = width; lane < LANES; lane++) hidden[lane] = 0.0f;
        add_to_outputs(hidden, width, weights, parts);
        weights += OUTPUTS * width;
    }
    for (output = 0; output < OUTPUTS; output++) {
        float sum = parts[output][0];
        for (part = 1; part < PARTS; part++) sum += parts[output][part];
#if WEIGHT_BITS != 32
        sum *= member->output_scale[output];
#endif
        outputs[output] = sum + member->intercept[output];
    }
}
