/* ---- Learning on the device ----
 *
 * Each member keeps its trained mixture, and learns a copy in the state. The first rows set the copy's center and
 * scale. Later rows each join their nearest cluster. A row that alarms is set aside as a fault, unless so many do that
 * the machine has changed. */

%% for key, value in constants.items()
#define ${key} ${float_literal(value)}
%% endfor

enum { ROWS, COUNTED, RAISED, FADED, SEEN, STRANGE, FENCE, SET_ASIDE }; /* the state's first numbers */

/* In the state, a member's mixture is followed by its clusters' weights, and its nodes' means and variances. */
struct learner {
    const FLASH float *first_kept, *spreads;
    float damping, reach;
    int32_t mixture, kept; /* places in the state */
};

${tables}

static float fuse_scores(const float *scores)
{
%% if members == 1
    return scores[0];
%% elif ranked
    return choquet_integral(scores);
%% else
    float total = 0.0f;
    for (int index = 0; index < MEMBERS; index++) {
        total += densities[index] * scores[index];
    }
    return total;
%% endif
}

static float smaller(float a, float b)
{
    return a < b ? a : b;
}

/* Makes the covariance (1 - share) * (covariance + share * away * away'), by a rank-one update of its triangle. This
 * square-root form stays positive definite whatever the rounding. STEEPEST keeps a stuck sensor from flattening it. */
#define STEEPEST ${float_literal(steepest)}
static void add_row(float *triangle, const float *away, float share)
{
    const float root = sqrtf(share);
    float earlier[AXES] = {0.0f}, before = 1.0f;
    for (int row = 0; row < AXES; row++) {
        float step = 0.0f;
        for (int column = 0; column <= row; column++) {
            step = multiply_add(triangle[column], away[column], step);
        }
        step *= root;
        const float after = before + step * step, pull = step / before;
        const float gain = smaller(sqrtf(before / after / (1.0f - share)), STEEPEST / triangle[row]);
        for (int column = 0; column <= row; column++) {
            const float old = triangle[column];
            triangle[column] = (old - pull * earlier[column]) * gain;
            earlier[column] += step * old;
        }
        before = after;
        triangle += row + 1;
    }
}

/* The logarithm of the product of a triangle's diagonal, taken four at a time, which cannot underflow. */
static float log_determinant(const float *triangle)
{
    float total = 0.0f, product = 1.0f;
    for (int row = 0; row < AXES; row++) {
        product *= triangle[row];
        triangle += row + 1;
        if (row % 4 == 3 || row == AXES - 1) {
            total += logf(product);
            product = 1.0f;
        }
    }
    return total;
}

/* A cluster's distances count for more if it is rare or wide. */
static void set_offsets(const FLASH struct mixtures *member, float *mixture, const float *weights)
{
    float *offsets = mixture + OFFSETS_OF(member), densest = 0.0f;
    for (int cluster = 0; cluster < member->clusters; cluster++) {
        offsets[cluster] = logf(weights[cluster]);
%% if any_ellipsoids
        if (member->ellipsoids) {
            offsets[cluster] += log_determinant(mixture + TRIANGLE_OF(member, cluster));
        }
%% endif
        densest = cluster == 0 ? offsets[0] : greater(densest, offsets[cluster]);
    }
    for (int cluster = 0; cluster < member->clusters; cluster++) {
        offsets[cluster] = 1.0f + RARITY * (densest - offsets[cluster]);
    }
}

/* A cluster that has faded away begins again beside the row's cluster, with its shape and half its weight. */
static void reuse_faded(const FLASH struct mixtures *member, float *mixture, float *weights, int joined,
    const float *away)
{
    int faded = 0;
    for (int cluster = 1; cluster < member->clusters; cluster++) {
        faded = weights[cluster] < weights[faded] ? cluster : faded;
    }
    if (weights[faded] >= FORGOTTEN_WEIGHT) {
        return;
    }
    for (int node = 0; node < member->nodes; node++) {
        mixture[MEAN_OF(member, faded) + node] = mixture[MEAN_OF(member, joined) + node] + SPLIT_SHARE * away[node];
    }
%% if any_ellipsoids
    for (int32_t i = 0; member->ellipsoids && i < TRIANGLE; i++) {
        mixture[TRIANGLE_OF(member, faded) + i] = mixture[TRIANGLE_OF(member, joined) + i];
    }
%% endif
    weights[joined] *= 0.5f;
    weights[faded] = weights[joined];
}

static void join_cluster(int index, float *numbers, struct nearest *nearest)
{
    const FLASH struct mixtures *member = &mixtures_members[index];
    const FLASH struct learner *learner = &learning_members[index];
    float *mixture = numbers + learner->mixture, *weights = numbers + learner->kept;
    float *mean = mixture + MEAN_OF(member, nearest->cluster), *away = nearest->point;
    const float weight = smaller(weights[nearest->cluster] + 1.0f, MOST_WEIGHT);
    const float share = 1.0f / (weight + ${"(member->ellipsoids ? AXES + 1.0f : 1.0f)" if any_ellipsoids else "1.0f"});
    const float shortened = sqrtf(learner->reach / greater(nearest->squared, learner->reach));
    weights[nearest->cluster] = weight;
    for (int node = 0; node < member->nodes; node++) {
        away[node] = shortened * (away[node] - mean[node]);
        mean[node] += share * away[node];
    }
%% if any_ellipsoids
    if (member->ellipsoids) {
        add_row(mixture + TRIANGLE_OF(member, nearest->cluster), away, share);
    }
%% endif
    reuse_faded(member, mixture, weights, nearest->cluster, away);
    set_offsets(member, mixture, weights);
}

static void rescale(int index, float *numbers, const float *nodes)
{
    const FLASH struct mixtures *member = &mixtures_members[index];
    const FLASH struct learner *learner = &learning_members[index];
    const float rows = numbers[ROWS], trust = smaller(rows / CLUSTERS_FROM, 1.0f);
    float *mixture = numbers + learner->mixture;
    float *means = numbers + learner->kept + member->clusters, *variances = means + member->nodes;
    for (int node = 0; node < member->nodes; node++) {
        const float spread = learner->spreads[node];
        /* The mean begins as the median of three rows, so that one glitch among them leaves no mark. */
        if (rows < 3.0f) {
            (rows < 2.0f ? means : variances)[node] = nodes[node];
            continue;
        }
        if (rows < 4.0f) {
            const float low = smaller(means[node], variances[node]), high = greater(means[node], variances[node]);
            means[node] = greater(low, smaller(high, nodes[node]));
            variances[node] = 0.0f;
            continue;
        }
        const float away = within(nodes[node] - means[node], MOST_DEVIATIONS * greater(spread, sqrtf(variances[node])));
        float ratio = 1.0f;
        means[node] += away / rows;
        variances[node] = (variances[node] + away * away / rows) * (1.0f - 1.0f / rows);
        if (rows < CENTER_FROM) {
            continue;
        }
        if (variances[node] > 0.0f) {
            ratio = sqrtf(variances[node] + learner->damping) / spread;
        }
        mixture[CENTER_OF(member) + node] = means[node];
        mixture[SCALE_OF(member) + node] = member->trained[SCALE_OF(member) + node] / (1.0f - trust + trust * ratio);
    }
}

/* Counts a row's score among the recent ones. Returns whether so many were strange that every row must be learned. */
static int machine_has_changed(float *numbers, float score)
{
    const int was_changing = numbers[STRANGE] > MOST_STRANGE;
    numbers[SEEN] = smaller(numbers[SEEN] + 1.0f, MOST_SEEN);
    numbers[STRANGE] += ((score > numbers[FENCE] ? 1.0f : 0.0f) - numbers[STRANGE]) / numbers[SEEN];
    if (numbers[STRANGE] > MOST_STRANGE && !was_changing) {
        numbers[STRANGE] = 1.0f; /* which leaves the time to learn all of the new machine */
        numbers[FENCE] = ${NAME}_THRESHOLD + FAR_FENCE * TAIL_SCALE;
    }
    return numbers[STRANGE] > MOST_STRANGE;
}

/* Robbins and Monro's quantile. An alarm is a ramp, not a step, so that rounding cannot tip it. */
static void follow_threshold(float *numbers, float score, int takes_all)
{
    const float alarm = 0.5f + within(2.0f * (score - ${NAME}_THRESHOLD) / TAIL_SCALE, 0.5f);
    numbers[COUNTED] = smaller(numbers[COUNTED] + 1.0f, MOST_WEIGHT);
    float step = THRESHOLD_GAIN * TAIL_SCALE * (alarm - FALSE_ALARMS) / (FALSE_ALARMS * numbers[COUNTED] + 2.0f);
    /* Until the machine has changed, faults among the rows must not push the threshold up. */
    if (!takes_all && numbers[FENCE] < ${NAME}_THRESHOLD + TAIL_SCALE) {
        step = smaller(step, greater(FIRST_ROOM + numbers[FADED] - numbers[RAISED], 0.0f));
    }
    numbers[RAISED] += step;
}

/* Checks the state, and encodes the features. Returns 0 or an error code. */
static int prepare(const ${name}_state *state, const feature_type *features, encoded_type *inputs)
{
    const int status = features ? check_state(state) : ${NAME}_ERROR_NULL;
    return status ? status : encode(features, inputs);
}

int ${name}_init(${name}_state *state)
{
    if (!state) {
        return ${NAME}_ERROR_NULL;
    }
    state->numbers[ROWS] = FIRST_ROWS;
    state->numbers[COUNTED] = FIRST_COUNTED;
    state->numbers[RAISED] = 0.0f;
    state->numbers[FADED] = 0.0f;
    state->numbers[SEEN] = FIRST_SEEN;
    state->numbers[STRANGE] = FIRST_STRANGE;
    state->numbers[FENCE] = FIRST_FENCE;
    state->numbers[SET_ASIDE] = 0.0f;
    for (int index = 0; index < MEMBERS; index++) {
        const FLASH struct mixtures *member = &mixtures_members[index];
        const FLASH struct learner *learner = &learning_members[index];
        for (int32_t i = learner->mixture; i < learner->kept; i++) {
            state->numbers[i] = member->latest[i - learner->mixture];
        }
        for (int32_t i = 0; i < member->clusters + 2 * member->nodes; i++) {
            state->numbers[learner->kept + i] = learner->first_kept[i];
        }
    }
    state->stamp = STAMP;
    state->checksum = state_checksum(state);
    return 0;
}

NOINLINE int learn(${name}_state *state, const feature_type *features, int all_healthy)
{
    encoded_type inputs[INPUTS];
    float ${"" if window else "nodes[MOST_NODES], "}learned_scores[MEMBERS], lower_scores[MEMBERS];
    struct nearest nearest;
    const int status = prepare(state, features, inputs);
    if (status) {
        return status;
    }
%% if has_gaps and not takes_blocks
    for (int32_t i = 0; i < FEATURES; i++) {
        if (is_missing(&features[i])) {
            return ${NAME}_ERROR_MISSING;
        }
    }
%% endif
%% if not window
    for (int32_t i = 0; i < INPUTS; i++) {
        if (fabsf(inputs[i]) > ${float_literal(most_input)}) {
            return ${NAME}_ERROR_OVERFLOW;
        }
    }
%% else
    float *const nodes = state->scratch;
    nearest.point = nodes + MOST_NODES;
%% endif
    float *numbers = state->numbers;
    for (int index = 0; index < MEMBERS; index++) {
        const FLASH struct mixtures *member = &mixtures_members[index];
        mixtures_nodes(index, inputs, nodes);
        const float trained = mixture_score(member, member->trained, nodes, &nearest) + numbers[FADED];
        const float *mixture = numbers + learning_members[index].mixture;
        learned_scores[index] = mixture_score(member, mixture, nodes, &nearest) - numbers[RAISED];
        lower_scores[index] = smaller(trained, learned_scores[index]);
    }
    const float score = fuse_scores(lower_scores);
    const int takes_all = machine_has_changed(numbers, score) || all_healthy;
    if (takes_all || score <= ${NAME}_THRESHOLD) {
        numbers[ROWS] = smaller(numbers[ROWS], SCALING_UNTIL) + 1.0f;
        for (int index = 0; index < MEMBERS; index++) {
            mixtures_nodes(index, inputs, nodes);
            if (numbers[ROWS] > CLUSTERS_FROM) {
                mixture_score(&mixtures_members[index], numbers + learning_members[index].mixture, nodes, &nearest);
                join_cluster(index, numbers, &nearest);
            }
            if (numbers[ROWS] <= SCALING_UNTIL) {
                rescale(index, numbers, nodes);
            }
        }
    } else {
        numbers[SET_ASIDE] += 1.0f;
    }
    if (numbers[ROWS] > THRESHOLD_FROM && (takes_all || score <= numbers[FENCE])) {
        follow_threshold(numbers, fuse_scores(learned_scores), takes_all);
    }
    state->checksum = state_checksum(state);
    return 0;
}

int ${name}_learn(${name}_state *state, const feature_type *features)
{
    return learn(state, features, 0);
}

int ${name}_learn_healthy(${name}_state *state, const feature_type *features)
{
    return learn(state, features, 1);
}

long ${name}_set_aside(const ${name}_state *state)
{
    const int status = check_state(state);
    return status ? status : (long)state->numbers[SET_ASIDE];
}

int ${name}_score(const ${name}_state *state, const feature_type *features, float *score)
{
    encoded_type inputs[INPUTS];
    float scores[MEMBERS];
    if (!score) {
        return ${NAME}_ERROR_NULL;
    }
    const int status = prepare(state, features, inputs);
    if (status) {
        set_no_result(score);
        return status;
    }
    for (int index = 0; index < MEMBERS; index++) {
        const float *numbers = state->numbers;
        scores[index] = lower_score(index, inputs, numbers + learning_members[index].mixture, numbers[FADED], numbers[RAISED]);
    }
    *score = fuse_scores(scores);
    return *score > ${NAME}_THRESHOLD;
}

int ${name}_forget(${name}_state *state, float keep)
{
    const int status = check_state(state);
    if (status) {
        return status;
    }
    if (float_magnitude(&keep) > FLOAT_INFINITY || keep <= 0.0f || keep > 1.0f) {
        return ${NAME}_ERROR_RANGE;
    }
    for (int index = 0; index < MEMBERS; index++) {
        float *weights = state->numbers + learning_members[index].kept;
        for (int cluster = 0; cluster < mixtures_members[index].clusters; cluster++) {
            weights[cluster] = greater(weights[cluster] * keep, LEAST_WEIGHT);
        }
    }
    state->numbers[COUNTED] *= keep;
    state->numbers[FADED] = smaller(state->numbers[FADED] - TAIL_SCALE * logf(keep), MOST_FADING);
    state->checksum = state_checksum(state);
    return 0;
}
