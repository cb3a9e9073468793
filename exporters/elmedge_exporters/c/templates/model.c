/* Written by elmedge ${version}. See ${header} for how to call it. */

/* The order of floating-point operations matters here, and NAN marks a missing value, so this file undoes -Ofast,
 * -ffast-math and their parts as far as the compiler lets it. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || defined(_M_FP_FAST) \
    || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#define FAST_MATH
#endif
#if defined(__clang__) && __clang_major__ >= 13
#pragma clang fp reassociate(off)
#elif defined(__GNUC__) && !defined(__clang__) && defined(FAST_MATH)
#pragma GCC optimize("no-unsafe-math-optimizations", "no-finite-math-only")
#elif defined(_MSC_VER)
#pragma float_control(precise, on)
#endif

#include "${header}"

#include <math.h>
#include <stdint.h>

#if ${NAME}_INTERFACE_ID != ${interface_id} || ${NAME}_WEIGHTS_ID != ${weights_id}
#error "The header was written for another model. Use both files of one export."
#endif

/* ---- The model's shape ---- */

#define FEATURES ${features}
#define MEMBERS ${members}
#define OUTPUTS ${outputs}
%% if embedding
#define EMBEDDING ${embedding} /* further outputs of each member, whose sums say where a ${"window" if window else "row"} lies among the classes */
%% endif
#define READOUT_WIDTH ${outputs + embedding} /* the outputs of each member */

typedef ${feature_type} feature_type;
%% if window
typedef ${sample_type} sample_type;
%% endif
typedef ${result_type} result_type;
%% if "double" in (feature_type, result_type)

/* Some 8-bit compilers make double as narrow as float, which would give wrong answers. */
typedef char double_must_have_64_bits[sizeof(double) == 8 ? 1 : -1];
%% endif

${body}
