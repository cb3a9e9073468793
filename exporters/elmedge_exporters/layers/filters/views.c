%% set read, base = ("read_means", "level->base, ") if step > 1 else ("read_samples", "")
/* ---- Views of a channel that show its shape, whatever its size ---- */

/* What the views take from a channel, and multiply the rest by. */
struct level {
%% if step > 1
    score_type base; /* the first sample, for read_means */
%% endif
%% if integer
    int32_t mean, factor; /* the mean has 4 bits of fraction, and the factor ${factor_bits} */
%% else
    float origin, mean, factor; /* the first sample is taken off first, so that an offset does not swamp the mean */
%% endif
};

INLINE int32_t mean_in_sixteenths(int32_t sum)
{
    return sum / FILTER_LENGTH * 16 + sum % FILTER_LENGTH * 16 / FILTER_LENGTH;
}

/* `x` is room for ${row} samples. `least_deviation` keeps silence from being blown up. */
NOINLINE void measure_channel(const struct window *window, int channel, score_type least_deviation, score_type *x,
    struct level *RESTRICT level)
{
    score_type sum = 0, distances = 0;
%% if step > 1
    read_samples(window, channel, 0, 1, 0, &level->base);
%% endif
    score_type held = 0, origin = 0;
    for (int done = 0; done < FILTER_LENGTH; done += ${row}) {
        const int count = FILTER_LENGTH - done < ${row} ? FILTER_LENGTH - done : ${row};
        held = ${read}(window, channel, done, count, held, ${base}x);
        origin = done ? origin : x[0];
        for (int t = 0; t < count; t++) {
            sum += x[t] - origin;
        }
    }
    const score_type mean = sum / FILTER_LENGTH;
    for (int done = 0; done < FILTER_LENGTH; done += ${row}) {
        const int count = FILTER_LENGTH - done < ${row} ? FILTER_LENGTH - done : ${row};
%% if row < length
        held = ${read}(window, channel, done, count, done ? held : 0, ${base}x);
%% endif
        for (int t = 0; t < count; t++) {
            distances += absolute(x[t] - origin - mean);
        }
    }
%% if integer
    level->mean = origin * 16 + mean_in_sixteenths(sum);
    level->factor = (int32_t)${unit * 2**factor_bits}L / (mean_in_sixteenths(distances) + least_deviation);
%% else
    level->origin = origin;
    level->mean = mean;
    level->factor = 1.0f / (distances / FILTER_LENGTH + least_deviation);
%% endif
}

/* Takes inputs to their scaled view u, or to their squashed view u / (1 + |u|). */
NOINLINE void apply_view(const struct level *level, int squashed, int count, score_type *RESTRICT x)
{
    const struct level kept = *level;
    for (const score_type *end = x + count; x < end; x++) {
%% if integer
        const int32_t away = *x * 16 - kept.mean;
        int32_t size = multiply_shift(absolute(away), kept.factor, ${factor_bits});
        size = size < (int32_t)${unit * reach}L ? size : (int32_t)${unit * reach}L;
        if (squashed) {
            size = ${unit} - (int32_t)${unit * unit}L / (${unit} + size);
        }
        *x = away < 0 ? -size : size;
%% else
        const float scaled = (*x - kept.origin - kept.mean) * kept.factor;
        *x = squashed ? scaled / (1.0f + fabsf(scaled)) : scaled;
%% endif
    }
}
