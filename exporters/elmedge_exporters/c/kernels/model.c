/* Written by elmedge. See ${header} for how to call it. */

#include "${header}"

#include <math.h>
#include <stdint.h>

#if ${NAME}_INTERFACE_ID != ${interface_id}
#error "The header was written for another model. Use both files of one export."
#endif

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "NaN marks a missing value here: compile this file without -ffast-math, -Ofast or -ffinite-math-only."
#endif

/* ---- The model's shape ---- */

#define FEATURES ${features}
#define INPUTS ${inputs} /* after encoding */
#define MEMBERS ${members}
#define OUTPUTS ${outputs}
#define PROBES ${probes}
#define WEIGHT_BITS ${weight_bits}
#define INTEGER ${integer} /* whether the arithmetic is */

typedef ${feature_type} feature_type;
typedef ${result_type} result_type;

/* Some 8-bit compilers make double as narrow as float, which would give wrong answers. */
typedef char double_must_have_64_bits[sizeof(feature_type) + sizeof(result_type) == ${type_bytes} ? 1 : -1];

${arithmetic}
${front}
${head}
${kernels}
/* A member's scores. An overflow leaves them NaN or infinite. */
static void run_member(int member, const feature_type *features, const input_type *inputs, score_type *outputs)
{
    ${dispatch}
    to_scores(outputs);
}

${fusion}
/* ---- What callers see ---- */

#if INTEGER
int ${name}_predict_fixed(const feature_type *features, int32_t *scores)
{
    ALIGNED int16_t inputs[INPUTS];
    const int status = features && scores ? encode(features, inputs) : ${NAME}_ERROR_NULL;
    if (!status) fuse_members(features, inputs, scores);
    return status;
}

static int answer(const feature_type *features, result_type *results)
{
    int32_t scores[OUTPUTS];
    float fused[OUTPUTS];
    const int status = ${name}_predict_fixed(features, scores);
    int output;
    if (status) return status;
    for (output = 0; output < OUTPUTS; output++) fused[output] = (float)scores[output] * (1.0f / ${NAME}_FIXED_ONE);
    return finish(fused, results);
}
#else
static int answer(const feature_type *features, result_type *results)
{
    float inputs[INPUTS], fused[OUTPUTS];
    int output, status = encode(features, inputs);
    if (status) return status;
    fuse_members(features, inputs, fused);
    status = finish(fused, results);
    for (output = 0; output < OUTPUTS; output++) {
        if (!isfinite(results[output])) return ${NAME}_ERROR_OVERFLOW;
    }
    return status;
}
#endif

int ${name}_predict(const ${feature_type} *features, ${result_type} *${results})
{
    const int status = features && ${results} ? answer(features, ${results}) : ${NAME}_ERROR_NULL;
    int output;
    if (status < 0 && ${results}) {
        for (output = 0; output < OUTPUTS; output++) ${results}[output] = (result_type)NAN;
    }
    return status;
}

${head_functions}${checksum}
${probe_tables}

int ${name}_self_test(void)
{
    feature_type features[FEATURES];
    result_type results[OUTPUTS];
    int failures = !tables_are_sound(), probe, output;
    for (probe = 0; probe < PROBES; probe++) {
        int passed;
        ${probe};
        passed = ${name}_predict(features, results) >= 0;
        for (output = 0; output < OUTPUTS; output++) {
            const result_type allowed = (result_type)${tolerance} * unit(output);
            const result_type error = results[output] - probe_results[probe][output];
            passed &= error <= allowed && error >= -allowed;
        }
        failures += !passed;
    }
    return failures;
}
