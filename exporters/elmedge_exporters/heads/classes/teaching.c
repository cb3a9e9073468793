/* ---- Teaching on the device ----
 *
 * In the embedding, a class's logit falls with the squared distance from its mean, and a lesson moves that mean. */

%% for key, value in constants.items()
#define ${key} ${float_literal(value)}
%% endfor
#define AXES ${axes} /* the first so many of the embedding */
#define ALL_CLASSES (OUTPUTS + ${NAME}_N_SPARE)

/* The state has a record for each class: the number of its lessons, their mean squared spread, and their mean. */
enum { LESSON_COUNT, LESSON_SCATTER, LESSON_MEAN };
#define RECORD_OF(state, index) ((state)->numbers + (int32_t)(index) * (LESSON_MEAN + AXES))

${tables}

static int check_class(const ${name}_state *state, int class_index)
{
    const int status = check_state(state);
    return status || (class_index >= 0 && class_index < ALL_CLASSES) ? status : ${NAME}_ERROR_RANGE;
}

/* Shortens an embedding to REACH at most, so that a glitch counts as no more than a wrong label. */
static int draw_in(float *embedding)
{
    float squared = 0.0f;
    for (int axis = 0; axis < AXES; axis++) {
        squared += embedding[axis] * embedding[axis];
    }
    if (float_magnitude(&squared) >= FLOAT_INFINITY) {
        return ${NAME}_ERROR_OVERFLOW;
    }
    const float factor = squared > REACH * REACH ? REACH / sqrtf(squared) : 1.0f;
    for (int axis = 0; axis < AXES; axis++) {
        embedding[axis] *= factor;
    }
    return 0;
}

NOINLINE float squared_distance(const float *point, const float *other)
{
    float squared = 0.0f;
    for (int axis = 0; axis < AXES; axis++) {
        squared += (point[axis] - other[axis]) * (point[axis] - other[axis]);
    }
    return squared;
}

/* Writes one of the places where the trained classes lie, and returns its class. The first are their means, moved by
 * their lessons.${" The rest are landmarks: where else the windows of a stream lie." if landmarks else ""} */
NOINLINE int trained_place(const ${name}_state *state, int index, float *place)
{
%% if landmarks
    if (index >= OUTPUTS) {
        for (int axis = 0; axis < AXES; axis++) {
            place[axis] = LANDMARK_STEP * (float)landmarks[(index - OUTPUTS) * AXES + axis];
        }
        return landmark_owners[index - OUTPUTS];
    }
%% endif
    const float *record = RECORD_OF(state, index);
    const float trained_share = TRAINED_LESSONS / (TRAINED_LESSONS + record[LESSON_COUNT]);
    for (int axis = 0; axis < AXES; axis++) {
        const float mean = record[LESSON_MEAN + axis];
        place[axis] = mean + trained_share * (trained_means[(int32_t)index * AXES + axis] - mean);
    }
    return index;
}

/* Squared, to each class. A trained class is as near as its nearest place. */
NOINLINE void class_distances(const ${name}_state *state, const float *embedding, float *distances)
{
    float place[AXES], least = 0.0f;
    int nearest = -1;
    for (int index = 0; index < OUTPUTS + ${landmarks}; index++) {
        const int owner = trained_place(state, index, place);
        const float distance = squared_distance(embedding, place);
        distances[owner] = index < OUTPUTS || distance < distances[owner] ? distance : distances[owner];
        if (nearest < 0 || distance < least) {
            least = distance;
            nearest = index;
        }
    }
    trained_place(state, nearest, place);
    for (int index = OUTPUTS; index < ALL_CLASSES; index++) {
        const float *record = RECORD_OF(state, index);
        distances[index] = squared_distance(embedding, record + LESSON_MEAN);
%% if landmarks
        /* A new class is forgiven the error of its mean, and yields part of a wide gap to the nearest place. */
        const float lessons = record[LESSON_COUNT] > 1.0f ? record[LESSON_COUNT] : 1.0f;
        const float scatter = lessons * record[LESSON_SCATTER] + PRIOR_LESSONS * TRAINED_SPREAD;
        const float gap = squared_distance(place, record + LESSON_MEAN) - FREE_GAP * TRAINED_SPREAD;
        distances[index] -= MEAN_ERROR * scatter / ((lessons - 1.0f + PRIOR_LESSONS) * lessons);
        distances[index] += gap > 0.0f ? GAP_SHARE * gap : 0.0f;
%% endif
    }
}

/* Of the first `count` logits, in place. An empty class has none, and gets 0. Returns the share of the trained ones. */
NOINLINE float softmax_in_use(const ${name}_state *state, float *values, int count)
{
    float top = values[0], total = 0.0f, trained = 0.0f;
    for (int index = 1; index < count; index++) {
        if ((index < OUTPUTS || RECORD_OF(state, index)[LESSON_COUNT] > 0.0f) && values[index] > top) {
            top = values[index];
        }
    }
    for (int index = 0; index < count; index++) {
        const int in_use = index < OUTPUTS || RECORD_OF(state, index)[LESSON_COUNT] > 0.0f;
        values[index] = in_use ? expf(values[index] - top) : 0.0f;
        total += values[index];
        trained += index < OUTPUTS ? values[index] : 0.0f;
    }
    for (int index = 0; index < count; index++) {
        values[index] /= total;
    }
    return trained / total;
}

/* Changes the trained model's probabilities by the lessons. Returns the likeliest class. */
static int apply_lessons(const ${name}_state *state, const float *embedding, float *probabilities)
{
    float logits[ALL_CLASSES], most = 0.0f;
    int best = 0;
    class_distances(state, embedding, logits);
    for (int index = 0; index < ALL_CLASSES; index++) {
        const float lessons = RECORD_OF(state, index)[LESSON_COUNT];
        logits[index] *= -SHARPENING / TEMPERATURE;
        most = index < OUTPUTS && lessons > most ? lessons : most;
    }
    if (most > 0.0f) {
        const float trust = MOST_TRUST * most / (most + HALF_TRUST_LESSONS);
        for (int index = 0; index < OUTPUTS; index++) {
            probabilities[index] = (1.0f - trust) * logf(probabilities[index] + LEAST_PROBABILITY) + trust / SHARPENING * logits[index];
        }
        softmax_in_use(state, probabilities, OUTPUTS);
    }
    /* The distances say whether it is of a new class. If it is not, the trained model still has its say. */
    const float trained_share = softmax_in_use(state, logits, ALL_CLASSES);
    for (int index = 0; index < ALL_CLASSES; index++) {
        probabilities[index] = index < OUTPUTS ? trained_share * probabilities[index] : logits[index];
        best = probabilities[index] > probabilities[best] ? index : best;
    }
    return best;
}

static float novelty_from_lessons(const float *embedding, const float *record)
{
    const float lessons = record[LESSON_COUNT];
    const float spread = SPREAD_MARGIN * record[LESSON_SCATTER] * lessons / (lessons > 2.0f ? lessons - 1.0f : 1.0f);
    const float allowed = (spread > SQUARED_RADIUS ? spread : SQUARED_RADIUS) * (1.0f + 1.0f / lessons);
    return sqrtf(squared_distance(embedding, record + LESSON_MEAN) / allowed);
}

int ${name}_init(${name}_state *state)
{
    if (!state) {
        return ${NAME}_ERROR_NULL;
    }
    for (uint32_t byte = 0; byte < sizeof *state; byte++) {
        ((unsigned char *)state)[byte] = 0;
    }
    state->stamp = STAMP;
    state->checksum = state_checksum(state);
    return 0;
}

int ${name}_teach(${name}_state *state, const feature_type *features, int class_index)
{
    float probabilities[OUTPUTS], embedding[EMBEDDING], squared = 0.0f;
    int status = check_class(state, class_index);
    if (status || (status = predict_with_embedding(features, probabilities, embedding)) < 0
        || (status = draw_in(embedding)) < 0) {
        return status;
    }
%% if has_gaps and not takes_blocks
    int32_t missing = 0;
    while (missing < FEATURES && is_missing(&features[missing])) {
        missing++;
    }
    if (missing == FEATURES) {
        return ${NAME}_ERROR_RANGE;
    }
%% endif
    float *record = RECORD_OF(state, class_index);
    record[LESSON_COUNT] += record[LESSON_COUNT] < MOST_LESSONS ? 1.0f : 0.0f;
    const float share = 1.0f / record[LESSON_COUNT];
    for (int axis = 0; axis < AXES; axis++) {
        const float away = embedding[axis] - record[LESSON_MEAN + axis];
        record[LESSON_MEAN + axis] += share * away;
        squared += away * away;
    }
    record[LESSON_SCATTER] = (1.0f - share) * (record[LESSON_SCATTER] + share * squared);
    state->checksum = state_checksum(state);
    return 0;
}

%% if guarded
int ${name}_classify_novelty(const ${name}_state *state, const feature_type *features, float *probabilities,
    float *novelty)
%% else
int ${name}_classify(const ${name}_state *state, const feature_type *features, float *probabilities)
%% endif
{
    float embedding[EMBEDDING];
    int status = probabilities${" && novelty" if guarded else ""} ? check_state(state) : ${NAME}_ERROR_NULL;
    const int trained_class = status ? status : predict_with_embedding(features, probabilities, embedding);
%% if guarded
    const float trained_novelty = trained_class < 0 ? 0.0f : novelty_of(embedding, trained_class);
%% endif
    status = trained_class < 0 ? trained_class : draw_in(embedding);
    if (status) {
        for (int index = 0; probabilities && index < ALL_CLASSES; index++) {
            set_no_result(&probabilities[index]);
        }
%% if guarded
        if (novelty) {
            set_no_result(novelty);
        }
%% endif
        return status;
    }
    const int named = apply_lessons(state, embedding, probabilities);
%% if guarded
    *novelty = trained_novelty;
    if (RECORD_OF(state, named)[LESSON_COUNT] > 0.0f) {
        /* The trained guard speaks for the class that the trained model named. */
        const float from_lessons = novelty_from_lessons(embedding, RECORD_OF(state, named));
        *novelty = named == trained_class && trained_novelty < from_lessons ? trained_novelty : from_lessons;
    }
%% endif
    return named;
}
%% if guarded

int ${name}_classify(const ${name}_state *state, const feature_type *features, float *probabilities)
{
    float novelty;
    return ${name}_classify_novelty(state, features, probabilities, &novelty);
}
%% endif

int ${name}_lessons(const ${name}_state *state, int class_index)
{
    const int status = check_class(state, class_index);
    return status ? status : (int)RECORD_OF(state, class_index)[LESSON_COUNT];
}

int ${name}_forget_class(${name}_state *state, int class_index)
{
    const int status = check_class(state, class_index);
    if (status) {
        return status;
    }
    for (int i = 0; i < LESSON_MEAN + AXES; i++) {
        RECORD_OF(state, class_index)[i] = 0.0f;
    }
%% if spare
    for (int i = 0; class_index >= OUTPUTS && i < ${name_bytes}; i++) {
        state->names[(class_index - OUTPUTS) * ${name_bytes} + i] = 0;
    }
%% endif
    state->checksum = state_checksum(state);
    return 0;
}
