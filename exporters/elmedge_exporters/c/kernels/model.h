/* Written by elmedge: ${summary}
 *
 * C99, with no heap and no mutable state: any thread or interrupt may call it at any time.
 * Link with -lm.
 *
${feature_list}
 *
 * The ${results}, in order.
 *
${result_list}
 */

#ifndef ${NAME}_ELMEDGE_H
#define ${NAME}_ELMEDGE_H

#define ${NAME}_INTERFACE_ID ${interface_id} /* changes with the columns, categories, classes and types */
#define ${NAME}_N_FEATURES ${features}
#define ${NAME}_N_${RESULT_KIND} ${outputs}
${constants}
#define ${NAME}_ERROR_NULL (-1)     /* a pointer is NULL */
#define ${NAME}_ERROR_INFINITE (-2) /* a feature is infinite */
#define ${NAME}_ERROR_CATEGORY (-3) /* a category's value is neither one of its codes nor NAN */
#define ${NAME}_ERROR_OVERFLOW (-4) /* a feature is so large that the arithmetic overflowed */

#ifdef __cplusplus
extern "C" {
#endif

/* Reads ${NAME}_N_FEATURES features, writes ${NAME}_N_${RESULT_KIND} ${results}, and returns ${returns}.
 * For unusable input it returns a negative ${NAME}_ERROR code, and the ${results} are NAN. */
int ${name}_predict(const ${feature_type} *features, ${result_type} *${results});
${fixed_declarations}${head_declarations}${front_declarations}
/* Replays ${probes} synthetic rows, and checks every weight against a checksum. Returns how many of
 * these checks failed: 0 means that all is well. */
int ${name}_self_test(void);

#ifdef __cplusplus
}
#endif

#endif
