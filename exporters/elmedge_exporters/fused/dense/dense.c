/* ---- Dense members ---- */

#define LANES ${lanes} /* nodes that are computed side by side */

/* Nodes come in blocks of LANES. A block's weights are a row for each input, as wide as the block has nodes that read
 * every input; then ${"its sparse nodes' weights; then " if any_sparse else ""}a row of LANES for each output. */
struct dense {
    const FLASH weight_type *weights;
    const FLASH float *bias, *intercept;
%% if precision == "int8"
    const FLASH float *node_scale;
%% endif
%% if precision != "float32"
    const FLASH float *output_scale;
%% endif
%% if any_sparse
    const FLASH ${source_type} *sources; /* for each sparse node, the number of its inputs and then their indices */
%% endif
    table_int16 n_nodes, full_nodes${", is_relu" if any_relu and any_tanh else ""};
};

${tables}

#define TANH_LIMIT 8.5f /* where tanh has reached 1 */

/* NAN stays NAN. */
INLINE float clip_for_tanh(float x)
{
#ifdef FAST_MATH
    if (float_magnitude(&x) > FLOAT_INFINITY) {
        return x;
    }
#endif
    return fabsf(x) > TANH_LIMIT ? copysignf(TANH_LIMIT, x) : x;
}

/* A minimax ratio of polynomials, within 4e-7 of tanh. It also serves for sigmoid(x), which is (1 + tanh(x / 2)) / 2,
 * with the halves in the weights. */
INLINE float rational_tanh(float x)
{
    const float x2 = x * x, x4 = x2 * x2, x6 = x4 * x2, x8 = x4 * x4;
    const float above = multiply_add(3.5370796e-3f, x4, multiply_add(0.1341586f, x2, 1.0f));
    const float below = multiply_add(2.6034495e-2f, x4, multiply_add(0.46749187f, x2, 1.0f));
    return x * multiply_add(1.4333048e-8f, x8, multiply_add(2.12994e-5f, x6, above))
        / multiply_add(8.1718974e-7f, x8, multiply_add(3.353774e-4f, x6, below));
}

/* In one loop these two would need a branch, and would not be vectorised. */
INLINE void apply_tanh(float *hidden)
{
    for (int lane = 0; lane < LANES; lane++) {
        hidden[lane] = clip_for_tanh(hidden[lane]);
    }
    for (int lane = 0; lane < LANES; lane++) {
        hidden[lane] = rational_tanh(hidden[lane]);
    }
}

INLINE void apply_relu(float *hidden)
{
    for (int lane = 0; lane < LANES; lane++) {
        hidden[lane] = 0.5f * (hidden[lane] + fabsf(hidden[lane]));
    }
}

/* A ReLU is off at zero and below, and NAN must go on to the outputs. */
#ifdef FAST_MATH
#define IS_OFF(node) (float_magnitude(&(node)) <= FLOAT_INFINITY && float_bits(&(node)) <= 0)
#else
#define IS_OFF(node) ((node) <= 0.0f)
#endif

/* Rows are always read LANES wide. Lanes past the width hold nothing of use. */
static void sum_full_nodes(const FLASH weight_type *row, int width, const float *inputs, float *RESTRICT hidden)
{
    float sums[LANES];
    UNROLLED(lane, LANES, sums[lane] = 0.0f);
    for (int input = 0; input < INPUTS; input++, row += width) {
%% if skip_zeros
        if (inputs[input] == 0.0f) { /* as most one-hots and flags are */
            continue;
        }
%% endif
        UNROLLED(lane, LANES, sums[lane] = multiply_add(inputs[input], widen(row[lane]), sums[lane]));
    }
    UNROLLED(lane, LANES, hidden[lane] = sums[lane]);
}

INLINE float add_bias(const FLASH struct dense *member, float sum, int node)
{
%% if precision == "int8"
    return multiply_add(sum, member->node_scale[node], member->bias[node]);
%% else
    return sum + member->bias[node];
%% endif
}

/* Activates a block's nodes, and adds them to the outputs. */
INLINE void read_out(const FLASH struct dense *member, int first, int width, float *RESTRICT hidden,
    const FLASH weight_type *row, float *RESTRICT parts)
{
%% if sums_fit_registers
#if PARTS == 1
    /* Node by node, since the outputs' sums fit in an FPU's registers. */
    for (int lane = 0; lane < width; lane++, row++) {
        float node = add_bias(member, hidden[lane], first + lane);
%% if any_relu and any_tanh
        if (!member->is_relu) {
            node = rational_tanh(clip_for_tanh(node));
        } else if (IS_OFF(node)) {
            continue;
        }
%% elif any_tanh
        node = rational_tanh(clip_for_tanh(node));
%% else
        if (IS_OFF(node)) {
            continue;
        }
%% endif
        UNROLLED(output, READOUT_WIDTH, parts[output] = multiply_add(node, widen(row[output * LANES]), parts[output]));
    }
#else
%% endif
    (void)width; /* past it, the weights are 0 */
    for (int lane = 0; lane < LANES; lane++) {
        hidden[lane] = add_bias(member, hidden[lane], first + lane);
    }
%% if any_relu and any_tanh
    if (member->is_relu) {
        apply_relu(hidden);
    } else {
        apply_tanh(hidden);
    }
%% else
    apply_${"relu" if any_relu else "tanh"}(hidden);
%% endif
    for (int output = 0; output < READOUT_WIDTH; output++, row += LANES) {
        float weights[LANES];
        UNROLLED(lane, LANES, weights[lane] = widen(row[lane]));
        for (int part = 0; part < PARTS; part++) {
            float sum = hidden[part] * weights[part];
            UNROLLED(step, LANES / PARTS - 1, {
                const int lane = (step + 1) * PARTS + part;
                sum = multiply_add(hidden[lane], weights[lane], sum);
            });
            parts[output * PARTS + part] += sum;
        }
    }
%% if sums_fit_registers
#endif
%% endif
}

static void dense_run(int index, const feature_type *features, const float *inputs, float *outputs)
{
    const FLASH struct dense *member = &dense_members[index];
    const FLASH weight_type *weights = member->weights;
%% if any_sparse
    const FLASH ${source_type} *source = member->sources;
%% endif
    float parts[READOUT_WIDTH * PARTS], hidden[LANES];
    (void)features;
    IN_REGISTER(inputs);
    CLEAR(float, hidden, LANES);
    CLEAR(float, parts, READOUT_WIDTH * PARTS);
    for (int first = 0; first < member->n_nodes; first += LANES, weights += READOUT_WIDTH * LANES) {
        const int width = member->n_nodes - first < LANES ? member->n_nodes - first : LANES;
%% if any_sparse
        int lane = 0;
        if (first < member->full_nodes) {
            lane = member->full_nodes - first < LANES ? member->full_nodes - first : LANES;
            sum_full_nodes(weights, lane, inputs, hidden);
            weights += (int32_t)INPUTS * lane;
        }
        for (; lane < width; lane++) {
            int terms = (int)*source++;
            float sum = 0.0f;
            do {
                sum = multiply_add(inputs[*source++], widen(*weights++), sum);
            } while (--terms);
            hidden[lane] = sum;
        }
%% else
        sum_full_nodes(weights, width, inputs, hidden);
        weights += (int32_t)INPUTS * width;
%% endif
        read_out(member, first, width, hidden, weights, parts);
    }
    for (int output = 0; output < READOUT_WIDTH; output++) {
        float sum = parts[output * PARTS];
        for (int part = 1; part < PARTS; part++) {
            sum += parts[output * PARTS + part];
        }
%% if precision != "float32"
        sum *= member->output_scale[output];
%% endif
        outputs[output] = sum + member->intercept[output];
    }
}
