#define ${NAME}_N_SPARE ${spare} /* new classes, whose indices follow those of the trained ones */

/* Begins a state with no lessons, which answers as ${name}_predict does. Returns 0, or ${NAME}_ERROR_NULL. */
int ${name}_init(${name}_state *state);

/* Learns one example of a trained or a spare class. Returns 0, or a negative ${NAME}_ERROR code: that is
 * ${NAME}_ERROR_RANGE if there is no such class${", or if every value is NAN" if has_gaps and not takes_blocks else ""}. */
int ${name}_teach(${name}_state *state, const ${feature_type} *features, int class_index);

/* As ${name}_predict, with what the state has been taught. It writes ${NAME}_N_CLASSES + ${NAME}_N_SPARE probabilities,
 * and never names a spare class that has had no lesson. */
int ${name}_classify(const ${name}_state *state, const ${feature_type} *features, float *probabilities);
%% if guarded

/* The same, and as ${name}_novelty. A window like the lessons of its named class is not unknown. */
int ${name}_classify_novelty(const ${name}_state *state, const ${feature_type} *features, float *probabilities,
    float *novelty);
%% endif

/* How many lessons a class has had, up to ${constants.MOST_LESSONS | int}; or a negative ${NAME}_ERROR code. */
int ${name}_lessons(const ${name}_state *state, int class_index);

/* Forgets a class's lessons: a spare class is empty again, and a trained one is as it was trained.
 * Returns 0, or a negative ${NAME}_ERROR code. */
int ${name}_forget_class(${name}_state *state, int class_index);
