/* ---- Arithmetic ---- */

#ifdef __cplusplus
#define RESTRICT __restrict
#else
#define RESTRICT restrict
#endif

/* An AVR copies constants to RAM unless they are in this address space, which only GNU C has. */
#if defined(__AVR__) && defined(__FLASH) && !defined(__STRICT_ANSI__) && !defined(__cplusplus)
#define FLASH __flash
#define FLASH_OR_RAM __memx
#elif defined(__AVR__) && defined(__GNUC__)
#error "To keep the weights in program memory, compile this file as C, with -std=gnu99 or later."
#else
#define FLASH
#define FLASH_OR_RAM
#endif

/* A compiler may not reorder additions, so each output is summed in as many parts as a vector holds. */
#if defined(__SSE2__) || defined(__ARM_NEON) || defined(_M_X64)
#define PARTS 4
#else
#define PARTS 1
#endif

/* Unrolled, a block's sums stay in registers. Where there are vectors, GCC must be left a loop to
 * vectorise first, and then unrolls the four vectors that remain. With no FPU it only costs flash. */
#if !defined(__GNUC__) || (__GNUC__ < 8 && !defined(__clang__)) || defined(__AVR__) || (defined(__SOFTFP__) && !INTEGER)
#define UNROLLED
#elif PARTS == 4 && !defined(__clang__)
#define UNROLLED _Pragma("GCC unroll 4")
#else
#define UNROLLED _Pragma("GCC unroll 28")
#endif

/* HOLD keeps a variable in a register, and its value from the compiler. GCC would otherwise work out an array's
 * address again at every use, and turn CLEAR into memset, which a small C library runs a byte at a time. */
#if defined(__GNUC__) && defined(__arm__)
#define HOLD(variable) __asm__("" : "+r"(variable))
#define CLEAR(values, count) do { int at, zero = 0; HOLD(zero); UNROLLED \
    for (at = 0; at < (count); at++) (values)[at] = (__typeof__((values)[0]))zero; } while (0)
#else
#define HOLD(variable) ((void)0)
#define CLEAR(values, count) do { int at; for (at = 0; at < (count); at++) (values)[at] = 0; } while (0)
#endif

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline, unused))
#define APART static __attribute__((noinline, unused)) /* so that its loops have the registers to themselves */
#define ALIGNED __attribute__((aligned(4)))
#else
#define INLINE static inline
#define APART static
#define ALIGNED
#endif

/* Tests on a number's bits are quicker than comparisons of floats, most of all with no FPU. */
#if ${feature_bits} == 32
typedef int32_t feature_bits;
#define MAGNITUDE_BITS 0x7fffffffL
#define INFINITE_BITS 0x7f800000L
#define absolute fabsf
#else
typedef int64_t feature_bits;
#define MAGNITUDE_BITS 0x7fffffffffffffffLL
#define INFINITE_BITS 0x7ff0000000000000LL
#define absolute fabs
#endif

INLINE feature_bits bits_of(feature_type x)
{
    union { feature_type value; feature_bits bits; } both;
    both.value = x;
    return both.bits;
}

/* Ordered as the absolute values are, with NAN above INFINITE_BITS. */
#define magnitude(x) (bits_of(x) & MAGNITUDE_BITS)

#if WEIGHT_BITS == 32
typedef float weight_type;
#elif WEIGHT_BITS == 16
typedef int16_t weight_type; /* the bits of an IEEE half */
#else
typedef int8_t weight_type;
#endif

#if INTEGER
/* Inputs and nodes have 16 bits, and sums 32. Scales are chosen so that no sum can overflow, whatever the features. */
typedef int16_t input_type;
typedef int32_t score_type;
typedef char shifts_must_keep_the_sign[-8 >> 1 == -4 ? 1 : -1];

#define scaled(sum, factor, bits) ((int32_t)((int64_t)(sum) * (factor) >> (bits)))

/* Brings a variable within 0 to 2^bits - 1. */
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
#define SATURATE(x, bits) __asm__("usat %0, %2, %1" : "=r"(x) : "r"(x), "n"(bits))
#else
#define SATURATE(x, bits) ((x) = (x) < 0 ? 0 : (x) >> (bits) ? ((int32_t)1 << (bits)) - 1 : (x))
#endif

#define SHARE_BITS ${share_bits} /* of a posterior or a density */
#define WHOLE_SHARE ((int32_t)1 << SHARE_BITS)
#define times(a, b) scaled(a, b, SHARE_BITS)

/* From a sum of weights to a member's output. */
struct rescaling {
    int32_t factor, intercept;
};
#define rescaled(sum, how) (scaled(sum, (how).factor, ${factor_bits}) + (how).intercept)
#else
typedef float input_type;
typedef float score_type;

#define WHOLE_SHARE 1.0f
#define times(a, b) ((a) * (b))

/* One instruction on a Cortex-M's FPU, which under -std=c99 GCC uses only when asked. */
#if defined(__GNUC__) && defined(__FP_FAST_FMAF) && PARTS == 1
#define multiply_add(a, b, c) __builtin_fmaf(a, b, c)
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#if WEIGHT_BITS == 16
/* Move a half's fields to their places in a float, then correct its exponent by 2^112. */
INLINE float widen(weight_type half)
{
    union { uint32_t bits; float value; } wide;
    wide.bits = ((uint32_t)(int32_t)half << 13) & 0x8fffe000u;
    return wide.value * 5.192296858534828e33f;
}
#else
#define widen(weight) ((float)(weight))
#endif
#endif
