#define ${NAME}_ERROR_STATE (-16)   /* the state is damaged, is another export's, or was never given to ${name}_init */
#define ${NAME}_ERROR_MISSING (-17) /* a feature is NAN, so the row cannot be learned */
#define ${NAME}_ERROR_RANGE (-18)   /* `keep` is not above 0 and at most 1 */

/* What one machine has taught the model, in ${state_bytes} bytes with no pointers. Copy it to flash and back as it is.
 * A call that returns an error leaves it untouched. Do not use it while ${name}_learn or ${name}_forget is running. */
typedef struct ${name}_state {
    uint32_t stamp, checksum;
    float numbers[${numbers}];
} ${name}_state;

/* Begins a state that scores as ${name}_predict does. Returns 0, or ${NAME}_ERROR_NULL. */
int ${name}_init(${name}_state *state);

/* Learns one healthy row. Returns 0, or a negative ${NAME}_ERROR code. */
int ${name}_learn(${name}_state *state, const ${feature_type} *features);

/* As ${name}_predict, with what the state has learned. */
int ${name}_score(const ${name}_state *state, const ${feature_type} *features, float *score);

/* Multiplies the weight of every earlier row by `keep`. With 0.999f before each ${name}_learn, about the last
 * 1,000 rows are remembered. Returns 0, or a negative ${NAME}_ERROR code. */
int ${name}_forget(${name}_state *state, float keep);
