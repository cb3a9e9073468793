/* ---- Learning on the device ----
 *
 * Each member keeps its trained mixture, and learns a copy in the state. The first rows set the copy's center and
 * scale. Later rows each join their nearest cluster, by a rank-one update of its triangle. */

${defines}
#define STAMP ${stamp}
#define NUMBERS ((int32_t)(sizeof(((${name}_state *)0)->numbers) / sizeof(float)))

enum { ROWS, COUNTED, RAISED, FADED }; /* the state's first numbers */

/* A member's mixture is followed by its clusters' weights, and its nodes' means and variances. */
struct learner {
    const FLASH float *first_kept, *spreads;
    float damping, reach;
    int32_t mixture, kept; /* places in the state */
};

${tables}

/* Each step can be undone, so no change to one number goes unseen. */
static uint32_t checksum_of(const ${name}_state *state)
{
    uint32_t sum = STAMP;
    int32_t i;
    UNROLLED
    for (i = 0; i < NUMBERS; i++) {
        union { float value; uint32_t bits; } number;
        number.value = state->numbers[i];
        sum = ((sum << 13 | sum >> 19) ^ number.bits) * 0x9e3779b1u;
    }
    return sum;
}

static int check_state(const ${name}_state *state)
{
    if (!state) return ${NAME}_ERROR_NULL;
    return state->stamp == STAMP && state->checksum == checksum_of(state) ? 0 : ${NAME}_ERROR_STATE;
}

static float fuse_scores(const float *scores)
{
#if ${ranked} /* whether the integral's lambda is other than 0 */
    return choquet_integral(scores);
#else
    float total = 0.0f;
    int index;
    for (index = 0; index < MEMBERS; index++) total += densities[index] * scores[index];
    return total;
#endif
}

static float smaller(float a, float b) { return a < b ? a : b; }
static float larger(float a, float b) { return a > b ? a : b; }

/* Makes the covariance (1 - share) * (covariance + share * away * away'). This square-root form stays positive
 * definite whatever the rounding, and STEEPEST keeps a stuck sensor from flattening it. */
static void add_row(float *triangle, const float *away, float share)
{
    const float root = sqrtf(share);
    float earlier[AXES] = {0.0f}, before = 1.0f;
    int row, column;
    for (row = 0; row < AXES; triangle += ++row) {
        float step = 0.0f, after, gain, pull;
        for (column = 0; column <= row; column++) step = multiply_add(triangle[column], away[column], step);
        step *= root;
        after = before + step * step;
        gain = smaller(sqrtf(before / after / (1.0f - share)), STEEPEST / triangle[row]);
        pull = step / before;
        for (column = 0; column <= row; column++) {
            const float old = triangle[column];
            triangle[column] = (old - pull * earlier[column]) * gain;
            earlier[column] += step * old;
        }
        before = after;
    }
}

/* A cluster's distances count for more if it is rare or wide. */
static void set_offsets(const FLASH struct mixtures *member, float *mixture, const float *weights)
{
    float *offsets = mixture + OFFSETS_OF(member), densest = -INFINITY;
    int cluster, row;
    for (cluster = 0; cluster < member->clusters; cluster++) {
        offsets[cluster] = logf(weights[cluster]);
        if (member->shaped) {
            const float *diagonal = mixture + TRIANGLE_OF(member, cluster);
            float product = 1.0f;
            for (row = 0; row < AXES; diagonal += ++row + 1) {
                product *= *diagonal;
                if (row % 4 < 3 && row < AXES - 1) continue; /* one logarithm for as many as cannot underflow */
                offsets[cluster] += logf(product);
                product = 1.0f;
            }
        }
        densest = larger(densest, offsets[cluster]);
    }
    for (cluster = 0; cluster < member->clusters; cluster++) offsets[cluster] = 1.0f + RARITY * (densest - offsets[cluster]);
}

/* A cluster that has faded away begins again at the row, with the shape and half the weight of the row's own. */
static void reuse_faded(const FLASH struct mixtures *member, float *mixture, float *weights, int own, const float *away, float share)
{
    int cluster, faded = 0;
    int32_t i;
    for (cluster = 1; cluster < member->clusters; cluster++) faded = weights[cluster] < weights[faded] ? cluster : faded;
    if (weights[faded] >= FORGOTTEN_WEIGHT) return;
    for (i = 0; i < member->nodes; i++) mixture[MEAN_OF(member, faded) + i] = mixture[MEAN_OF(member, own) + i] + (1.0f - share) * away[i];
    for (i = 0; member->shaped && i < TRIANGLE; i++) mixture[TRIANGLE_OF(member, faded) + i] = mixture[TRIANGLE_OF(member, own) + i];
    weights[faded] = weights[own] *= 0.5f;
}

static void join_cluster(int index, float *numbers, struct nearest *nearest)
{
    const FLASH struct mixtures *member = &mixtures_members[index];
    const FLASH struct learner *learner = &learning_members[index];
    float *mixture = numbers + learner->mixture, *weights = numbers + learner->kept;
    float *mean = mixture + MEAN_OF(member, nearest->cluster), *away = nearest->point;
    const float weight = weights[nearest->cluster] = smaller(weights[nearest->cluster] + 1.0f, MOST_WEIGHT);
    const float share = 1.0f / (weight + (member->shaped ? AXES + 1.0f : 1.0f));
    const float shortened = sqrtf(learner->reach / larger(nearest->squared, learner->reach));
    int node;
    for (node = 0; node < member->nodes; node++) {
        away[node] = shortened * (away[node] - mean[node]);
        mean[node] += share * away[node];
    }
    if (member->shaped) add_row(mixture + TRIANGLE_OF(member, nearest->cluster), away, share);
    reuse_faded(member, mixture, weights, nearest->cluster, away, share);
    set_offsets(member, mixture, weights);
}

static void rescale(int index, float *numbers, const float *nodes)
{
    const FLASH struct mixtures *member = &mixtures_members[index];
    const FLASH struct learner *learner = &learning_members[index];
    const float rows = numbers[ROWS], trust = smaller(rows / CLUSTERS_FROM, 1.0f);
    float *mixture = numbers + learner->mixture;
    float *means = numbers + learner->kept + member->clusters, *variances = means + member->nodes;
    int node;
    for (node = 0; node < member->nodes; node++) {
        const float spread = learner->spreads[node];
        float away = nodes[node] - means[node], ratio = 1.0f;
        if (rows > 1.0f) away = within(away, MOST_DEVIATIONS * larger(spread, sqrtf(variances[node])));
        means[node] += away / rows;
        variances[node] = (variances[node] + away * away / rows) * (1.0f - 1.0f / rows);
        if (variances[node] > 0.0f) ratio = sqrtf(variances[node] + learner->damping) / spread;
        mixture[CENTER_OF(member) + node] = means[node];
        mixture[SCALE_OF(member) + node] = member->trained[SCALE_OF(member) + node] / (1.0f - trust + trust * ratio);
    }
}

int ${name}_init(${name}_state *state)
{
    int index;
    int32_t i;
    if (!state) return ${NAME}_ERROR_NULL;
    state->numbers[ROWS] = FIRST_ROWS;
    state->numbers[COUNTED] = FIRST_COUNTED;
    state->numbers[RAISED] = state->numbers[FADED] = 0.0f;
    for (index = 0; index < MEMBERS; index++) {
        const FLASH struct mixtures *member = &mixtures_members[index];
        const FLASH struct learner *learner = &learning_members[index];
        for (i = learner->mixture; i < learner->kept; i++) state->numbers[i] = member->latest[i - learner->mixture];
        for (i = 0; i < member->clusters + 2 * member->nodes; i++) state->numbers[learner->kept + i] = learner->first_kept[i];
    }
    state->stamp = STAMP;
    state->checksum = checksum_of(state);
    return 0;
}

int ${name}_learn(${name}_state *state, const feature_type *features)
{
    float inputs[INPUTS], scores[MEMBERS], *numbers;
    int index, status = features ? check_state(state) : ${NAME}_ERROR_NULL;
    int32_t i;
    if (status || (status = encode(features, inputs)) != 0) return status;
    for (i = 0; i < FEATURES; i++) {
        if (isnan(features[i])) return ${NAME}_ERROR_MISSING;
    }
    for (i = 0; i < INPUTS; i++) {
        if (fabsf(inputs[i]) > MOST_INPUT) return ${NAME}_ERROR_OVERFLOW;
    }
    numbers = state->numbers;
    numbers[ROWS] = smaller(numbers[ROWS], SCALING_UNTIL) + 1.0f;
    for (index = 0; index < MEMBERS; index++) {
        struct nearest nearest;
        float nodes[MOST_NODES];
        mixtures_nodes(index, inputs, nodes);
        scores[index] = mixture_score(&mixtures_members[index], numbers + learning_members[index].mixture, nodes, &nearest);
        if (numbers[ROWS] > CLUSTERS_FROM) join_cluster(index, numbers, &nearest);
        if (numbers[ROWS] <= SCALING_UNTIL) rescale(index, numbers, nodes);
    }
    if (numbers[ROWS] > THRESHOLD_FROM) {
        const float above = fuse_scores(scores) - numbers[RAISED] - ${NAME}_THRESHOLD;
        const float alarm = 0.5f + within(2.0f * above / TAIL_SCALE, 0.5f);
        numbers[COUNTED] = smaller(numbers[COUNTED] + 1.0f, MOST_WEIGHT);
        numbers[RAISED] += THRESHOLD_GAIN * TAIL_SCALE * (alarm - FALSE_ALARMS) / (FALSE_ALARMS * numbers[COUNTED] + 2.0f);
    }
    state->checksum = checksum_of(state);
    return 0;
}

int ${name}_score(const ${name}_state *state, const feature_type *features, float *score)
{
    float inputs[INPUTS], scores[MEMBERS];
    int index, status = features && score ? check_state(state) : ${NAME}_ERROR_NULL;
    if (score) *score = NAN;
    if (status || (status = encode(features, inputs)) != 0) return status;
    for (index = 0; index < MEMBERS; index++) {
        const float *numbers = state->numbers;
        scores[index] = lower_score(index, inputs, numbers + learning_members[index].mixture, numbers[FADED], numbers[RAISED]);
    }
    *score = fuse_scores(scores);
    return *score > ${NAME}_THRESHOLD;
}

int ${name}_forget(${name}_state *state, float keep)
{
    const int status = check_state(state);
    int index, cluster;
    if (status) return status;
    if (!(keep > 0.0f && keep <= 1.0f)) return ${NAME}_ERROR_RANGE;
    for (index = 0; index < MEMBERS; index++) {
        float *weights = state->numbers + learning_members[index].kept;
        for (cluster = 0; cluster < mixtures_members[index].clusters; cluster++) {
            weights[cluster] = larger(weights[cluster] * keep, LEAST_WEIGHT);
        }
    }
    state->numbers[COUNTED] *= keep;
    state->numbers[FADED] = smaller(state->numbers[FADED] - TAIL_SCALE * logf(keep), MOST_FADING);
    state->checksum = checksum_of(state);
    return 0;
}

