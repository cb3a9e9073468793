/* Written by elmedge ${version}: ${summary}
 *
%% if stale
${stale}
 *
%% endif
 * C99, with no heap and no mutable globals, so any thread may call it. Link with -lm.
 * It computes with floats, which ESP-IDF and Zephyr do not allow in an interrupt handler.
 *
${feature_list}
 *
 * The ${results.noun}, in order.
 *
${result_list}
 *
 * RAM in bytes, on a Cortex-M4F with GCC at -O2 or -Os. With no FPU, allow 160 more for the stack.
 *
${memory_list}
 */

#ifndef ${NAME}_ELMEDGE_H
#define ${NAME}_ELMEDGE_H

#include <math.h> /* for NAN */
#include <stdint.h>

#define ${NAME}_INTERFACE_ID ${interface_id} /* changes with the columns, categories, classes and types */
#define ${NAME}_WEIGHTS_ID ${weights_id}   /* changes with the weights */
#define ${NAME}_N_FEATURES ${features}
#define ${NAME}_N_${results.macro} ${outputs}
${constants}
#define ${NAME}_ERROR_NULL (-1)     /* a pointer is NULL */
#define ${NAME}_ERROR_INFINITE (-2) /* a feature is infinite */
#define ${NAME}_ERROR_CATEGORY (-3) /* a category's value is neither one of its codes nor NAN */
#define ${NAME}_ERROR_OVERFLOW (-4) /* a feature is so large that the arithmetic overflowed */

#ifdef __cplusplus
extern "C" {
#endif

${declarations}
#ifdef __cplusplus
}
#endif

#endif
