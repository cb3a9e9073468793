/* Adds a sample. When an answer is due, it answers and returns as ${name}_predict does. Otherwise it returns
 * ${NAME}_NOT_READY and writes no results. */
int ${name}_push(${name}_stream *stream, const ${sample_type} *sample, ${result_type} *results);
%% if learns

/* The same, but it answers as ${name}_score does, with what the state has learned. Use this one if there is a state. */
int ${name}_push_score(const ${name}_state *state, ${name}_stream *stream, const ${sample_type} *sample, float *score);
%% endif
%% if teachable

/* The same, but it answers as ${name}_classify does, with what the state has been taught. */
int ${name}_push_classify(const ${name}_state *state, ${name}_stream *stream, const ${sample_type} *sample,
    float *probabilities);

/* Adds a sample. When an answer is due, it teaches the stream's latest window instead, and returns as ${name}_teach
 * does. Otherwise it returns ${NAME}_NOT_READY. */
int ${name}_push_teach(${name}_state *state, ${name}_stream *stream, const ${sample_type} *sample, int class_index);
%% endif
