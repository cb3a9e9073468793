
#include <stdint.h>

#define ${NAME}_FIXED_ONE ${fixed_one}L

/* The same up to its last integers, which are alike to the bit on every processor: the fused scores, in units of
 * 1 / ${NAME}_FIXED_ONE. Those of classes are in proportion to their probabilities, and those of amounts are
 * standardised. Returns 0, or a negative ${NAME}_ERROR code and no scores. */
int ${name}_predict_fixed(const ${feature_type} *features, int32_t *scores);
