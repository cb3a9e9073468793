/* Begins a state that scores as ${name}_predict does. Returns 0, or ${NAME}_ERROR_NULL. */
int ${name}_init(${name}_state *state);

/* Learns one row. If it alarms, it is set aside as a fault, unless so many recent rows did that the machine must have
 * changed. Returns 0 either way, or a negative ${NAME}_ERROR code. */
int ${name}_learn(${name}_state *state, const ${feature_type} *features);

/* The same for a row that is known to be healthy, which is learned however strange it is. */
int ${name}_learn_healthy(${name}_state *state, const ${feature_type} *features);

/* How many rows have been set aside since ${name}_init, up to 16,777,216; or a negative ${NAME}_ERROR code. */
long ${name}_set_aside(const ${name}_state *state);

/* As ${name}_predict, with what the state has learned. */
int ${name}_score(const ${name}_state *state, const ${feature_type} *features, float *score);

/* Multiplies the weight of every earlier row by `keep`. With 0.999f before each ${name}_learn, about the last
 * 1,000 rows are remembered. Returns 0, or a negative ${NAME}_ERROR code. */
int ${name}_forget(${name}_state *state, float keep);
