/* ---- Mel frames ----
 *
 * No window of samples is kept. As each frame comes, every layer adds it to a pool of peaks and sums for each of the
 * windows that it lies in. */

#define CHANNELS 1
#define LENGTH ${NAME}_WINDOW
#define INPUTS 1
#define FRAME_SIZE ${size}
#define HOP ${hop}
#define QUARTER (FRAME_SIZE / 4)
#define BANDS ${bands}
#define WINDOW_FRAMES ${frames}
#define STRIDE_FRAMES ${stride_frames}L
#define POOL_SIZE ${pool_size}
#define DEPTH ${float_literal(depth)} /* how far under a frame's loudest band the others are followed */
%% for layer in pools
#define ${layer.name | upper}_POOL ${layer.start}
%% endfor

struct window {
    float pool[POOL_SIZE];
};
typedef struct window encoded_type;

struct frame {
    float power[BANDS];  /* at least the loudest band's, less DEPTH */
    float shape[BANDS];  /* the log of that, against the loudest band's */
    float loudest, level; /* the loudest band's power, and its log */
    float weight;        /* what the frame counts for in a mean */
};

/* The pools of the windows that a frame may lie in, oldest first from the framer's `oldest`. */
struct open_windows {
    float *pools;
    int count;
};

${tables}

INLINE float greater(float a, float b)
{
    return a > b ? a : b;
}

/* For a positive number that is not tiny. It takes a fifth of the time of a small C library's logf. */
INLINE float logarithm(float value)
{
    union {
        float value;
        uint32_t bits;
    } number;
    number.value = value;
    const uint32_t shifted = number.bits + 0x004afb0dul; /* so that what is left lies within a factor √2 of 1 */
    number.bits = (shifted & 0x007ffffful) + 0x3f3504f3ul;
    const float ratio = (number.value - 1.0f) / (number.value + 1.0f), square = ratio * ratio;
    const float series = multiply_add(square, multiply_add(square, multiply_add(square, 2.0f / 7, 0.4f), 2.0f / 3), 2.0f);
    return multiply_add((float)((int32_t)(shifted >> 23) - 127), 0.69314718f, ratio * series);
}

struct phasor {
    float real, imaginary;
};

INLINE struct phasor rotated(struct phasor value, struct phasor turn)
{
    struct phasor product;
    product.real = multiply_add(-value.imaginary, turn.imaginary, value.real * turn.real);
    product.imaginary = multiply_add(value.real, turn.imaginary, value.imaginary * turn.real);
    return product;
}

/* exp(-2πi · step / FRAME_SIZE), for a step of up to a quarter turn. */
INLINE struct phasor turn_by(int step)
{
    struct phasor turn;
    turn.real = cosines[step];
    turn.imaginary = -cosines[QUARTER - step];
    return turn;
}

/* The transform of four points, written `gap` apart. */
INLINE void butterfly(struct phasor a, struct phasor b, struct phasor c, struct phasor d, struct phasor *out, int gap)
{
    const struct phasor even_sum = {a.real + c.real, a.imaginary + c.imaginary};
    const struct phasor even_step = {a.real - c.real, a.imaginary - c.imaginary};
    const struct phasor odd_sum = {b.real + d.real, b.imaginary + d.imaginary};
    const struct phasor odd_step = {b.real - d.real, b.imaginary - d.imaginary};
    out[0].real = even_sum.real + odd_sum.real;
    out[0].imaginary = even_sum.imaginary + odd_sum.imaginary;
    out[gap].real = even_step.real + odd_step.imaginary;
    out[gap].imaginary = even_step.imaginary - odd_step.real;
    out[2 * gap].real = even_sum.real - odd_sum.real;
    out[2 * gap].imaginary = even_sum.imaginary - odd_sum.imaginary;
    out[3 * gap].real = even_step.real - odd_step.imaginary;
    out[3 * gap].imaginary = even_step.imaginary + odd_step.real;
}

/* Two samples as one point, under the taper 1 + cosine. */
INLINE struct phasor tapered(const float *samples, float offset, float cosine, float next_cosine)
{
    struct phasor point = {samples[0] - offset, samples[1] - offset};
    point.real = multiply_add(point.real, cosine, point.real);
    point.imaginary = multiply_add(point.imaginary, next_cosine, point.imaginary);
    return point;
}

/* Joins each four transforms of `gap` points into one. It is inlined, so that the gap is a constant. */
INLINE void join_transforms(struct phasor *points, int gap)
{
    const FLASH float *cosine = cosines, *sine = cosines + QUARTER;
    for (struct phasor *first = points; first < points + gap; first++) {
        const struct phasor once = {*cosine, -*sine}, twice = rotated(once, once), thrice = rotated(twice, once);
        for (int block = 0; block < FRAME_SIZE / 8 / gap; block++) {
            struct phasor *point = first + 4 * gap * block;
            butterfly(point[0], rotated(point[2 * gap], once), rotated(point[gap], twice),
                rotated(point[3 * gap], thrice), point, gap);
        }
        cosine += QUARTER / gap;
        sine -= QUARTER / gap;
    }
}

/* The FFT of the tapered samples, taken as half as many complex points. Radix 4, by decimation in time. */
NOINLINE void transform(const float *RESTRICT samples, struct phasor *RESTRICT points)
{
    enum { POINTS = FRAME_SIZE / 2 };
    /* An offset reaches no band, but a large one would cost float32 its digits. */
    const float offset = samples[FRAME_SIZE / 2];
    for (int i = 0, reversed = 0; i < QUARTER; i += 2) {
        const float cosine = cosines[i], next_cosine = cosines[i + 1];
        const float sine = cosines[QUARTER - i], next_sine = cosines[QUARTER - i - 1];
        butterfly(tapered(samples + i, offset, -cosine, -next_cosine),
            tapered(samples + i + QUARTER, offset, sine, next_sine),
            tapered(samples + i + 2 * QUARTER, offset, cosine, next_cosine),
            tapered(samples + i + 3 * QUARTER, offset, -sine, -next_sine), points + reversed, 1);
        int bit = POINTS / 2;
        for (; reversed & bit; bit >>= 1) {
            reversed ^= bit;
        }
        reversed |= bit;
    }
%% for gap in gaps
    join_transforms(points, ${gap});
%% endfor
%% if has_radix_2
    for (int i = 0; i < QUARTER; i++) {
        struct phasor turn = turn_by(2 * i % QUARTER);
        if (2 * i >= QUARTER) {
            const struct phasor further = {turn.imaginary, -turn.real};
            turn = further;
        }
        const struct phasor odd = rotated(points[i + QUARTER], turn);
        points[i + QUARTER].real = points[i].real - odd.real;
        points[i + QUARTER].imaginary = points[i].imaginary - odd.imaginary;
        points[i].real += odd.real;
        points[i].imaginary += odd.imaginary;
    }
%% endif
}

/* The power in each mel band of a frame's samples. */
NOINLINE void band_power(const float *samples, float *power)
{
    struct phasor points[FRAME_SIZE / 2];
    transform(samples, points);
    /* Part the transforms of the even and the odd samples, and leave each bin's power in its real part. */
    for (int bin = 1; bin <= QUARTER; bin++) {
        struct phasor *low = points + bin, *high = points + FRAME_SIZE / 2 - bin;
        const struct phasor even = {low->real + high->real, low->imaginary - high->imaginary};
        const struct phasor unturned = {low->imaginary + high->imaginary, high->real - low->real};
        const struct phasor odd = rotated(unturned, turn_by(bin));
        const struct phasor sum = {even.real + odd.real, even.imaginary + odd.imaginary};
        const struct phasor step = {even.real - odd.real, even.imaginary - odd.imaginary};
        low->real = multiply_add(sum.real, sum.real, sum.imaginary * sum.imaginary);
        high->real = multiply_add(step.real, step.real, step.imaginary * step.imaginary);
    }
    /* Between two edges, one band's triangle falls as the next one's rises. */
    float rising = 0.0f;
    for (int edge = 0; edge <= BANDS; edge++) {
        const int first = (int)band_edges[edge], end = (int)band_edges[edge + 1];
        float total = 0.0f, falling = 0.0f;
        const struct phasor *point = points + first;
        if ((end - first) % 2) {
            falling = total = point++->real;
        }
        for (; point != points + end; point += 2) {
            total += point[0].real;
            falling += total;
            total += point[1].real;
            falling += total;
        }
        falling /= (float)(end - first);
        if (edge) {
            power[edge - 1] = multiply_add(rising + falling, band_gains[edge - 1], ${float_literal(silence)});
        }
        rising = total - falling;
    }
}

NOINLINE void analyse_frame(const float *samples, struct frame *frame)
{
    float loudest = ${float_literal(silence)};
    band_power(samples, frame->power);
    for (int band = 0; band < BANDS; band++) {
        loudest = greater(loudest, frame->power[band]);
    }
    for (int band = 0; band < BANDS; band++) {
        frame->power[band] = greater(frame->power[band], loudest * ${float_literal(least_share)});
        frame->shape[band] = logarithm(frame->power[band] / loudest);
    }
    frame->loudest = loudest;
    frame->level = logarithm(loudest);
    frame->weight = sqrtf(sqrtf(loudest));
}

/* How many of the open windows have had at least so many frames. */
INLINE int windows_with(const ${name}_framer *framer, const struct open_windows *windows, int age)
{
    const int32_t count = framer->age < age ? 0 : (framer->age - age) / STRIDE_FRAMES + 1;
    return count < windows->count ? (int)count : windows->count;
}

/* The pool of the oldest open window, or of one so many later. */
INLINE float *pool_of(const ${name}_framer *framer, const struct open_windows *windows, int later)
{
    return windows->pools + (int32_t)((framer->oldest + later) % windows->count) * POOL_SIZE;
}
