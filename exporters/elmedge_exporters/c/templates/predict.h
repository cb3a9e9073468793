/* Reads ${NAME}_N_FEATURES features, writes ${NAME}_N_${results.macro} ${results.noun}, and returns ${results.returned}.
 * For unusable input it returns a negative ${NAME}_ERROR code, and writes NAN. */
int ${name}_predict(const ${feature_type} *features, ${result_type} *${results.noun});
%% if integer

#define ${NAME}_FIXED_ONE ${fixed_one}L

/* Gives the fused scores as integers, in units of 1 / ${NAME}_FIXED_ONE, which are the same to the bit on every
 * processor. ${"They are in proportion to the probabilities" if task == "classification" else "They are standardised predictions"}. Returns 0, or a negative ${NAME}_ERROR code and no scores. */
int ${name}_predict_fixed(const ${feature_type} *features, int32_t *scores);
%% endif

/* The ${NAME}_WEIGHTS_ID that was linked in. If it differs from this header's, the build kept an old object file. */
unsigned long ${name}_weights_id(void);
