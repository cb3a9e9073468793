#define ${NAME}_WARNING_FAR 1            /* a value is far outside its training range */
#define ${NAME}_WARNING_GAP 2            /* a value is missing, and it never was in training */
#define ${NAME}_WARNING_MOSTLY_MISSING 4 /* the row lacks most of its values */
#define ${NAME}_WARNING_DEAD 8           /* a sensor is stuck, which only a listener can tell */

/* Returns 0 for a row like those of training, or else the sum of its warnings: its answer is not one to trust.
 * `causes` is NULL, or gets each feature's own warning. For NULL features it returns ${NAME}_ERROR_NULL. */
int ${name}_check(const ${feature_type} *features, unsigned char *causes);
