/* ---- Random filters ---- */

#define FILTER_LENGTH ${length} /* of the signal that they run along */
#define FILTER_TAPS ${taps}
#define FILTER_RAMPS ${ramps}
#define FILTER_NODES ${ramps + peaks}
#define FILTER_BLOCK ${block} /* responses that are computed side by side */

struct filter {
    float gain, knots[FILTER_NODES];
    table_int16 dilation, first_node;
    table_int8 taps[FILTER_TAPS];
};

/* What a filter's responses have come to so far. All are doubled, which saves halving each. */
struct pool {
    float ramps[FILTER_RAMPS][PARTS], greatest[PARTS], least[PARTS];
};

INLINE void start_pool(struct pool *pool)
{
    for (int part = 0; part < PARTS; part++) {
        UNROLLED(ramp, FILTER_RAMPS, pool->ramps[ramp][part] = 0.0f);
        pool->greatest[part] = -3.0e38f;
        pool->least[part] = 3.0e38f;
    }
}

/* Twice clip(response - knot, -1, 1), with no branch. `low` and `high` are 1 below and above the knot. */
INLINE float doubled_ramp(float response, float low, float high)
{
    return fabsf(response - low) - fabsf(response - high);
}

/* Adds `weight` times a block of samples to the responses `z`. */
INLINE void add_tap(float weight, const float *x, float *RESTRICT z)
{
#if defined(ARM_ASSEMBLY) && !defined(__clang__) && defined(__OPTIMIZE__) && defined(__ARM_FEATURE_FMA) && \
    defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
    /* One instruction loads four samples, which GCC would load one by one. */
    UNROLLED(four, FILTER_BLOCK / 4, {
        const int lane = 4 * four;
        __asm__("vldmia %[x]!, {s28-s31}\n\t"
                "vfma.f32 %[a], %[weight], s28\n\t"
                "vfma.f32 %[b], %[weight], s29\n\t"
                "vfma.f32 %[c], %[weight], s30\n\t"
                "vfma.f32 %[d], %[weight], s31"
                : [a] "+&t"(z[lane]), [b] "+&t"(z[lane + 1]), [c] "+&t"(z[lane + 2]), [d] "+&t"(z[lane + 3]), [x] "+r"(x)
                : [weight] "t"(weight), "m"(*(const float(*)[4])x)
                : "s28", "s29", "s30", "s31");
    });
#else
    IN_REGISTER(x);
    UNROLLED(lane, FILTER_BLOCK, z[lane] = multiply_add(weight, x[lane], z[lane]));
#endif
}

/* Pools the responses for the places from `first` up to `end`. `mix` has `length` samples, and a block of zeros on
 * each side. */
NOINLINE void add_responses(const FLASH struct filter *filter, const float *mix, int length, int dilation, int first,
    int end, struct pool *RESTRICT pool)
{
    float weights[FILTER_TAPS], ends[FILTER_RAMPS][2];
    UNROLLED(tap, FILTER_TAPS, weights[tap] = filter->gain * (float)filter->taps[tap]);
    UNROLLED(ramp, FILTER_RAMPS, {
        ends[ramp][0] = filter->knots[ramp] - 1.0f;
        ends[ramp][1] = filter->knots[ramp] + 1.0f;
    });
    for (; first < end; first += FILTER_BLOCK) {
        /* The middle tap always meets the mix, and the others may lie wholly in the padding. */
        float z[FILTER_BLOCK];
        const float *x = mix + first;
        IN_REGISTER(x);
        UNROLLED(lane, FILTER_BLOCK, z[lane] = weights[FILTER_TAPS / 2] * x[lane]);
        for (int tap = FILTER_TAPS / 2 - 1, at = first - dilation; tap >= 0 && at > -FILTER_BLOCK; tap--, at -= dilation) {
            add_tap(weights[tap], mix + at, z);
        }
        for (int tap = FILTER_TAPS / 2 + 1, at = first + dilation; tap < FILTER_TAPS && at < length; tap++, at += dilation) {
            add_tap(weights[tap], mix + at, z);
        }
%% if partial_blocks
        if (end - first < FILTER_BLOCK) {
            /* Lanes past the end repeat the first, which leaves the peaks alone. Their ramps are taken off. */
            const int left = ${"end - first" if row < length else "FILTER_LENGTH % FILTER_BLOCK"};
            UNROLLED(lane, FILTER_BLOCK, z[lane] = lane < left ? z[lane] : z[0]);
            for (int ramp = 0; ramp < FILTER_RAMPS; ramp++) {
                pool->ramps[ramp][0] -= (float)(FILTER_BLOCK - left) * doubled_ramp(z[0], ends[ramp][0], ends[ramp][1]);
            }
        }
%% endif
        UNROLLED(ramp, FILTER_RAMPS, {
            for (int part = 0; part < PARTS; part++) {
                float sum = doubled_ramp(z[part], ends[ramp][0], ends[ramp][1]);
                UNROLLED(step, FILTER_BLOCK / PARTS - 1,
                    sum += doubled_ramp(z[(step + 1) * PARTS + part], ends[ramp][0], ends[ramp][1]));
                pool->ramps[ramp][part] += sum;
            }
        });
        for (int part = 0; part < PARTS; part++) {
            /* a + b ± |a - b| is twice the greater and twice the lesser, so each pair needs one comparison with each. */
            float greatest = pool->greatest[part], least = pool->least[part];
            UNROLLED(pair, (FILTER_BLOCK / PARTS + 1) / 2, {
                const int lane = 2 * PARTS * pair;
                const float a = z[lane + part], b = z[lane + PARTS < FILTER_BLOCK ? lane + PARTS + part : part];
                const float greater = a + b + fabsf(a - b), lesser = a + b - fabsf(a - b);
                greatest = greatest > greater ? greatest : greater;
                least = least < lesser ? least : lesser;
            });
            pool->greatest[part] = greatest;
            pool->least[part] = least;
        }
    }
}

INLINE float peak_node(float peak, float knot)
{
    return ${"(peak - knot)" if peaks == 2 else "peak"} / (fabsf(peak) + knot);
}

/* A filter's nodes are its ramps, each the mean over time of clip(response - knot, -1, 1), and then its peaks. */
INLINE void finish_pool(const FLASH struct filter *filter, const struct pool *pool, struct consumer *consumer)
{
    float nodes[FILTER_NODES], greatest = pool->greatest[0], least = pool->least[0];
    UNROLLED(ramp, FILTER_RAMPS, {
        float sum = pool->ramps[ramp][0];
        for (int part = 1; part < PARTS; part++) {
            sum += pool->ramps[ramp][part];
        }
        nodes[ramp] = sum * (0.5f / FILTER_LENGTH);
    });
    for (int part = 1; part < PARTS; part++) {
        greatest = greatest > pool->greatest[part] ? greatest : pool->greatest[part];
        least = least < pool->least[part] ? least : pool->least[part];
    }
    nodes[FILTER_RAMPS] = peak_node(0.5f * greatest, filter->knots[FILTER_RAMPS]);
%% if peaks == 2
    nodes[FILTER_RAMPS + 1] = peak_node(-0.5f * least, filter->knots[FILTER_RAMPS + 1]);
%% endif
    consume(consumer, filter->first_node, nodes, FILTER_NODES);
}
