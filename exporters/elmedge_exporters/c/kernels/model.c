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

typedef ${feature_type} feature_type;
typedef ${result_type} result_type;

/* Some 8-bit compilers make double as narrow as float, which would give wrong answers. */
typedef char double_must_have_64_bits[sizeof(feature_type) + sizeof(result_type) == ${type_bytes} ? 1 : -1];

#if WEIGHT_BITS == 32
typedef float weight_type;
#elif WEIGHT_BITS == 16
typedef int16_t weight_type; /* the bits of an IEEE half */
#else
typedef int8_t weight_type;
#endif

/* ---- Arithmetic ---- */

#ifdef __cplusplus
#define RESTRICT __restrict
#else
#define RESTRICT restrict
#endif

/* A compiler may not reorder additions, so each output is summed in as many parts as a vector holds. */
#if defined(__SSE2__) || defined(__ARM_NEON) || defined(_M_X64)
#define PARTS 4
#else
#define PARTS 1
#endif

/* Unrolled, a block's sums stay in registers. Where there are vectors, GCC must be left a loop to
 * vectorise first, and then unrolls the four vectors that remain. With no FPU it only costs flash. */
#if !defined(__GNUC__) || (__GNUC__ < 8 && !defined(__clang__)) || defined(__SOFTFP__)
#define UNROLLED
#elif PARTS == 4 && !defined(__clang__)
#define UNROLLED _Pragma("GCC unroll 4")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* One instruction on a Cortex-M's FPU, which under -std=c99 GCC uses only when asked. */
#if defined(__GNUC__) && defined(__FP_FAST_FMAF) && PARTS == 1
#define multiply_add(a, b, c) __builtin_fmaf(a, b, c)
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#if WEIGHT_BITS == 16
/* Move a half's fields to their places in a float, then correct its exponent by 2^112. */
static inline float widen(weight_type half)
{
    union { uint32_t bits; float value; } wide;
    wide.bits = ((uint32_t)(int32_t)half << 13) & 0x8fffe000u;
    return wide.value * 5.192296858534828e33f;
}
#else
#define widen(weight) ((float)(weight))
#endif

${front}
${head}
${kernels}
/* A member's scores. An overflow leaves them NaN or infinite. */
static void run_member(int member, const feature_type *features, const float *inputs, float *outputs)
{
    ${dispatch}
    to_scores(outputs);
}

${fusion}
/* ---- What callers see ---- */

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
    ${probe_buffer}result_type results[OUTPUTS];
    int failures = !tables_are_sound(), probe, output;
    for (probe = 0; probe < PROBES; probe++) {
        int passed = ${name}_predict(${probe}, results) >= 0;
        for (output = 0; output < OUTPUTS; output++) {
            const result_type allowed = (result_type)${tolerance} * unit(output);
            const result_type error = results[output] - probe_results[probe][output];
            passed &= error <= allowed && error >= -allowed;
        }
        failures += !passed;
    }
    return failures;
}
