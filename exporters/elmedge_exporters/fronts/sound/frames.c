/* ---- Mel frames ----
 *
 * No window of samples is kept. Each frame is analysed once, as it comes. A layer then adds it to what the stream keeps
 * for all windows, or to a pool of peaks and sums for each of the windows that it lies in. */

#define CHANNELS 1
#define LENGTH ${NAME}_WINDOW
#define INPUTS 1
#define WINDOW_OF(stream) (stream)
#define FRAME_SIZE ${size}
#define HOP ${hop}
#define QUARTER (FRAME_SIZE / 4)
#define BANDS ${bands}
#define WINDOW_FRAMES ${frames}
#define STRIDE_FRAMES ${stride_frames}L
#define POOL_SIZE ${pool_size}
#define OPEN_WINDOWS ${slots}
#define DEPTH ${float_literal(depth)} /* how far under a frame's loudest band the others are followed */
%% for macro, start, _, _ in pools
#define ${macro} ${start}
%% endfor

struct window {
    const ${name}_stream *stream;
    const float *pool;
};
typedef struct window encoded_type;

struct frame {
    float power[BANDS];  /* at least the loudest band's, less DEPTH */
    float shape[BANDS];  /* the log of that, against the loudest band's */
    float loudest, level; /* the loudest band's power, and its log */
    float weight;        /* what the frame counts for in a mean */
};

${tables}

/* For a positive number that is not tiny. It takes a fifth of the time of a small C library's logf. */
INLINE float logarithm(float value)
{
    union float_word number;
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

%% set offset_type = "float" if has_gaps else "int32_t"
/* Two samples as one point, under the taper 1 + cosine. */
INLINE struct phasor tapered(const sample_type *samples, ${offset_type} offset, float cosine, float next_cosine)
{
    struct phasor point = {(float)(samples[0] - offset), (float)(samples[1] - offset)};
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
NOINLINE void transform(const sample_type *RESTRICT samples, struct phasor *RESTRICT points)
{
    /* An offset reaches no band, but a large one would cost float32 its digits. */
    const ${offset_type} offset = samples[FRAME_SIZE / 2];
    for (int i = 0; i < QUARTER; i += 2) {
        const float cosine = cosines[i], next_cosine = cosines[i + 1];
        const float sine = cosines[QUARTER - i], next_sine = cosines[QUARTER - i - 1];
        butterfly(tapered(samples + i, offset, -cosine, -next_cosine),
            tapered(samples + i + QUARTER, offset, sine, next_sine),
            tapered(samples + i + 2 * QUARTER, offset, cosine, next_cosine),
            tapered(samples + i + 3 * QUARTER, offset, -sine, -next_sine), points + reversed_places[i / 2], 1);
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

/* Parts the transforms of the even and the odd samples, and leaves two bins' power in their real parts. */
INLINE void part_transforms(struct phasor *low, struct phasor *high, struct phasor turn)
{
    const struct phasor even = {low->real + high->real, low->imaginary - high->imaginary};
    const struct phasor unturned = {low->imaginary + high->imaginary, high->real - low->real};
    const struct phasor odd = rotated(unturned, turn);
    const struct phasor sum = {even.real + odd.real, even.imaginary + odd.imaginary};
    const struct phasor step = {even.real - odd.real, even.imaginary - odd.imaginary};
    low->real = multiply_add(sum.real, sum.real, sum.imaginary * sum.imaginary);
    high->real = multiply_add(step.real, step.real, step.imaginary * step.imaginary);
}

/* The power in each mel band of the stream's frame. */
NOINLINE void band_power(${name}_stream *stream, float *RESTRICT power)
{
    struct phasor *const points = (struct phasor *)(void *)stream->scratch;
    transform(stream->samples, points);
    for (int first = 1; first <= QUARTER; first += 4) {
        UNROLLED(i, 4, part_transforms(points + first + i, points + FRAME_SIZE / 2 - first - i, turn_by(first + i)));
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

NOINLINE void analyse_frame(${name}_stream *stream, struct frame *RESTRICT frame)
{
    /* Positive floats are in the order of their bits, which are quicker to compare. */
    union float_word loudest = {0}, least, power;
    band_power(stream, frame->power);
    for (int band = 0; band < BANDS; band++) {
        power.value = frame->power[band];
        loudest.integer = power.integer > loudest.integer ? power.integer : loudest.integer;
    }
    least.value = loudest.value * ${float_literal(least_share)};
    for (int band = 0; band < BANDS; band++) {
        power.value = frame->power[band];
        power.integer = power.integer > least.integer ? power.integer : least.integer;
        frame->power[band] = power.value;
        frame->shape[band] = logarithm(power.value / loudest.value);
    }
    frame->loudest = loudest.value;
    frame->level = logarithm(loudest.value);
    frame->weight = sqrtf(sqrtf(loudest.value));
}

/* How many of the open windows have had at least so many frames. */
INLINE int windows_with(const ${name}_stream *stream, int age)
{
    const int32_t count = stream->age < age ? 0 : (stream->age - age) / STRIDE_FRAMES + 1;
    return count < OPEN_WINDOWS ? (int)count : OPEN_WINDOWS;
}

/* The pool of the oldest open window, or of one so many later. */
INLINE float *pool_of(${name}_stream *stream, int later)
{
    return stream->pools + (stream->oldest + later) % OPEN_WINDOWS * POOL_SIZE;
}
