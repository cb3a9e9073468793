/* ---- Compilers and processors ---- */

#if defined(__GNUC__) || defined(__clang__)
#define INLINE static inline __attribute__((always_inline, unused))
#define NOINLINE static __attribute__((noinline)) /* keeps registers and stack frames apart */
#define ALIGNED __attribute__((aligned(4)))
#else
#define INLINE static inline
#define NOINLINE static
#define ALIGNED
#endif

#if defined(__GNUC__) || defined(__clang__) || defined(_MSC_VER)
#define RESTRICT __restrict
#elif defined(__cplusplus)
#define RESTRICT
#else
#define RESTRICT restrict
#endif

/* TABLE defines a constant table, and FLASH qualifies a pointer into one. */
#if defined(__AVR__) && defined(__GNUC__)
/* An AVR copies constants to RAM unless they are in this address space, which only GNU C has. */
#if !defined(__FLASH) || defined(__STRICT_ANSI__) || defined(__cplusplus)
#error "To keep the weights in program memory, compile this file as C, with -std=gnu99 or later."
#endif
%% if too_large_for_avr
#error "${too_large_for_avr}. Train with --max-flash 32KB, or export with --weights int8."
%% endif
#define FLASH __flash
#define FLASH_OR_RAM __memx
#define TABLE static const FLASH
#elif defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)
/* So does an ESP8266, unless they are in this section, which can only be read 32 bits at a time. Every entry is
 * therefore that wide, and volatile so that the compiler does not narrow the read. */
#define WIDE_TABLES
#define FLASH volatile
#define FLASH_OR_RAM volatile
#define TABLE static const FLASH __attribute__((section(".irom.text.elmedge")))
#else
#define FLASH
#define FLASH_OR_RAM
#define TABLE static const
#endif

#ifdef WIDE_TABLES
typedef int32_t table_int8, table_uint8, table_int16, table_uint16;
#else
typedef int8_t table_int8;
typedef uint8_t table_uint8;
typedef int16_t table_int16;
typedef uint16_t table_uint16;
#endif

/* A compiler may not reorder additions, so a sum is kept in as many parts as a vector holds. */
#if defined(__SSE2__) || defined(__ARM_NEON) || defined(_M_X64)
#define PARTS 4
#else
#define PARTS 1
#endif

#define LOOPED(index, count, ...)                   \
    for (int index = 0; index < (count); index++) { \
        __VA_ARGS__;                                \
    }                                               \
    (void)0

/* As LOOPED, for a constant count. Up to 28 steps are written out, so that a block's sums stay in registers under
 * any compiler, and at -Os too. Where there are vectors, the compiler must be left a loop to vectorise. */
#if !defined(__OPTIMIZE__) || defined(__AVR__)
#define UNROLLED LOOPED
%% if not integer
#elif defined(__SOFTFP__) || defined(__XTENSA_SOFT_FLOAT__) || (defined(__riscv) && !defined(__riscv_flen))
#define UNROLLED LOOPED /* with no FPU it would only cost flash */
%% endif
#elif PARTS == 4 && defined(__GNUC__) && __GNUC__ >= 8
#define UNROLLED(...) _Pragma("GCC unroll 4") LOOPED(__VA_ARGS__)
#elif PARTS == 4
#define UNROLLED LOOPED
#else
#define STEP(index, count, ...) if (index < (count)) { __VA_ARGS__; index++; }
#define FOUR_STEPS(...) STEP(__VA_ARGS__) STEP(__VA_ARGS__) STEP(__VA_ARGS__) STEP(__VA_ARGS__)
#define TWELVE_STEPS(...) FOUR_STEPS(__VA_ARGS__) FOUR_STEPS(__VA_ARGS__) FOUR_STEPS(__VA_ARGS__)
#define UNROLLED(index, count, ...)                 \
    if ((count) <= 28) {                            \
        int index = 0;                              \
        TWELVE_STEPS(index, count, __VA_ARGS__)     \
        TWELVE_STEPS(index, count, __VA_ARGS__)     \
        FOUR_STEPS(index, count, __VA_ARGS__)       \
    } else {                                        \
        LOOPED(index, count, __VA_ARGS__);          \
    }                                               \
    (void)0
#endif

/* Define ELMEDGE_NO_ASSEMBLY to compile plain C in place of all inline assembly. */
#if defined(__GNUC__) && defined(__arm__) && !defined(ELMEDGE_NO_ASSEMBLY)
#define ARM_ASSEMBLY
#endif

/* Keeps a variable in a register and hides its value, or GCC would work out an array's address again at every use. */
#ifdef ARM_ASSEMBLY
#define IN_REGISTER(variable) __asm__("" : "+r"(variable))
#else
#define IN_REGISTER(variable) ((void)0)
#endif

/* The zero is hidden, or GCC would call memset, which a small C library runs a byte at a time. */
#define CLEAR(type, values, count)                            \
    do {                                                      \
        int zero = 0;                                         \
        IN_REGISTER(zero);                                    \
        UNROLLED(place, count, (values)[place] = (type)zero); \
    } while (0)

/* Qualifies a float that must be just what IEEE 754 says, where the compiler is free to assume that there is no NAN,
 * or to keep more digits than the type has. */
#if defined(FAST_MATH) || (defined(__FLT_EVAL_METHOD__) && __FLT_EVAL_METHOD__ == 2)
#define STRICT_FLOAT volatile
#else
#define STRICT_FLOAT
#endif

/* ---- Arithmetic ---- */

%% if integer
/* Inputs and nodes have 16 bits, and sums 32. Scales are chosen so that no sum can overflow, whatever the features. */
typedef int32_t score_type;
typedef char shifts_must_keep_the_sign[-8 >> 1 == -4 ? 1 : -1];
%% else
typedef float score_type;
%% endif

typedef ${{"float32": "float", "float16": "table_int16", "int8": "table_int8"}[precision]} weight_type;${" /* the bits of an IEEE half */" if precision == "float16" else ""}

union float_word {
    float value;
    uint32_t bits;
    int32_t integer;
};
%% for type, bits, suffix, infinity in (("float", 32, "L", "0x7f800000"), ("double", 64, "LL", "0x7ff0000000000000"))

/* Tests on a ${type}'s bits hold under any compiler flags, and are quicker than comparisons, most of all with no FPU. */
INLINE int${bits}_t ${type}_bits(const ${type} *value)
{
    STRICT_FLOAT union {
        ${type} value;
        int${bits}_t bits;
    } number;
    number.value = *value;
    return number.bits;
}

/* Magnitudes are in the order of the absolute values, and NAN's is above infinity's. */
#define ${type.upper()}_INFINITY ${infinity}${suffix}
INLINE int${bits}_t ${type}_magnitude(const ${type} *value)
{
    return ${type}_bits(value) & 0x7f${"f" * (bits // 4 - 2)}${suffix};
}
%% endfor

INLINE int is_missing(const ${sample_type} *feature)
{
    return ${sample_type}_magnitude(feature) > ${sample_type.upper()}_INFINITY;
}

INLINE int is_infinite(const ${sample_type} *feature)
{
    return ${sample_type}_magnitude(feature) == ${sample_type.upper()}_INFINITY;
}
%% for function, type in (("set_missing", sample_type), ("set_no_result", result_type))

/* Writes NAN, which under -ffast-math cannot be named. */
INLINE void ${function}(${type} *value)
{
    STRICT_FLOAT union {
        ${"int32_t" if type == "float" else "int64_t"} bits;
        ${type} value;
    } number;
    number.bits = ${"0x7fc00000L" if type == "float" else "0x7ff8000000000000LL"};
    *value = number.value;
}
%% endfor

INLINE score_type multiply_add(score_type a, score_type b, score_type c)
{
%% if integer
    return a * b + c;
%% else
#if defined(__GNUC__) && defined(__FP_FAST_FMAF) && PARTS == 1
    return __builtin_fmaf(a, b, c); /* one instruction on a Cortex-M's FPU, which under -std=c99 GCC must be asked for */
#else
    return a * b + c;
#endif
%% endif
}

INLINE score_type absolute(score_type value)
{
    return ${"value < 0 ? -value : value" if integer else "fabsf(value)"};
}

INLINE float greater(float a, float b)
{
    return a > b ? a : b;
}

INLINE score_type widen(weight_type weight)
{
%% if precision == "float16"
    union float_word number;
#ifdef FAST_MATH
    if (!(weight & 0x7c00)) { /* a subnormal, which the processor may have been told to take for zero */
        return (float)(weight < 0 ? -(weight & 0x3ff) : weight) * 5.9604645e-8f;
    }
#endif
    /* Move the half's fields to their places in a float, then correct its exponent by 2^112. */
    number.bits = ((uint32_t)(int32_t)weight << 13) & 0x8fffe000u;
    return number.value * 5.192296858534828e33f;
%% else
    return (score_type)weight;
%% endif
}

INLINE int32_t multiply_shift(int32_t value, int32_t factor, int bits)
{
    return (int32_t)((int64_t)value * factor >> bits);
}

/* Brings an int32_t variable within 0 to 2^bits - 1. */
#if defined(ARM_ASSEMBLY) && defined(__ARM_FEATURE_SAT)
#define SATURATE(x, bits) __asm__("usat %0, %2, %1" : "=r"(x) : "r"(x), "n"(bits))
#else
#define SATURATE(x, bits) ((x) = (x) < 0 ? 0 : (x) >> (bits) ? ((int32_t)1 << (bits)) - 1 : (x))
#endif

/* A share is a posterior or a density${", with %d bits of fraction" % share_bits if integer else ""}. */
INLINE score_type multiply_by_share(score_type value, score_type share)
{
    return ${"multiply_shift(value, share, %d)" % share_bits if integer else "value * share"};
}

struct rescaling {
    int32_t factor, intercept;
};

/* From a sum of nodes times weights to a member's output. */
INLINE int32_t rescale_output(int32_t sum, const FLASH struct rescaling *rescaling)
{
    return multiply_shift(sum, rescaling->factor, ${factor_bits}) + rescaling->intercept;
}

/* The natural logarithm of an integer above 0, with 12 bits of fraction and to within 0.001. */
NOINLINE int32_t integer_log(int64_t value)
{
    int32_t doublings = 0;
    for (int step = 32; step; step /= 2) {
        if (value >> (doublings + step)) {
            doublings += step;
        }
    }
    const int32_t fraction = (int32_t)(doublings < 12 ? value << (12 - doublings) : value >> (doublings - 12)) - 4096;
    return (doublings * 45426 + (fraction * (64714 - (fraction * (26763 - (fraction * 7512 >> 12)) >> 12)) >> 12)) >> 4;
}
