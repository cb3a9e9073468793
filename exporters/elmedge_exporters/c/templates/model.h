/* Written by elmedge ${version}: ${task} by ${members} extreme learning machine${"s" if members > 1 else ""},
 * with ${"{:,}".format(nodes)} nodes, ${precision} weights and ${"integer" if integer else "float"} arithmetic.
 *
%% if stale
${stale}
 *
%% endif
%% set results_line = "%s %s[%s_N_%s];" % (result_type, results.noun, NAME, results.macro)
%% set learning = "_classify" if teachable else "_score" if learns else ""
%% if learning and (window or learns)
 *     static ${name}_state state;
 *     ${name}_init(&state);
%% endif
%% if listens
 *     static ${name}_listener listener;
 *     ${name}_listener_init(&listener);
 *     ...then, for each ${"block of samples" if takes_blocks and not learning else "sample" if window else "row"}:
%% if takes_blocks and not learning
 *     int event = ${name}_listen_block(&listener, samples, count, NULL);
%% else
 *     int event = ${name}_listen${learning}(${"&state, " if learning else ""}&listener, ${"sample" if window else "features"}, NULL);
%% endif
 *     if (event >= 0) { ${"raise_alarm()" if task == "anomaly" else "act_on(%s_class_name(event))" % name}; }
 *     if (event == ${NAME}_ERROR_SENSOR) { report(listener.sensor.faults); }
%% elif window
 *     static ${name}_stream stream;
 *     ${name}_stream_init(&stream);
 *     ...then, for each sample:
 *     ${results_line}
 *     if (${name}_push(&stream, sample, ${results.noun}) >= 0) { act_on(${results.noun}); }
%% else
 *     ${feature_type} features[${NAME}_N_FEATURES] = { ...in the order below };
 *     ${results_line}
 *     int answer = ${name}_predict(features, ${results.noun});
 *     if (answer >= 0 && !${name}_check(features, NULL)) { act_on(answer, ${results.noun}); }
%% endif
 *
 * C99, with no heap and no mutable globals, so any thread may call it. Link with -lm.
 * It computes with floats, which ESP-IDF and Zephyr do not allow in an interrupt handler.
 *
${feature_list}
 *
 * The ${results.noun}, in order.
 *
${result_list}
 */

#ifndef ${NAME}_ELMEDGE_H
#define ${NAME}_ELMEDGE_H

#include <math.h> /* for NAN */
#include <stdint.h>

#define ${NAME}_INTERFACE_ID ${interface_id} /* changes with the columns, categories, classes and types */
#define ${NAME}_WEIGHTS_ID ${weights_id}   /* changes with the weights, and the settings of events */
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

/* RAM in bytes, on a Cortex-M4F with GCC at -O2 or -Os. With no FPU, allow 160 more for the stack.
 *
%% for function, size in memory.stacks.items()
 *   ${"{:>6,}".format(size)}  stack of ${name}_${function}
%% endfor
%% for owned, size in memory.owned.items()
 *   ${"{:>6,}".format(size)}  the caller's ${owned}
%% endfor
 */

#endif
