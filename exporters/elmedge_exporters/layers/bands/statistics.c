NOINLINE void ${function}(const struct window *window, int channel, float *statistics)
{
    const float *peaks = window->pool + ${pool | upper}_POOL, *sums = peaks + BANDS + 1;
    const float weight = sums[4 * BANDS], loudest = peaks[BANDS], frames = WINDOW_FRAMES - 1;
    (void)channel;
    for (int band = 0; band < BANDS; band++) {
        const float mean = sums[band] / weight;
        statistics[band] = mean;
        statistics[BANDS + band] = sqrtf(sums[BANDS + band] / weight - mean * mean + ${float_literal(least_variance)});
        statistics[2 * BANDS + band] = sums[2 * BANDS + band] / weight + ${float_literal(least_step)};
        statistics[3 * BANDS + band] = peaks[band] / loudest;
        statistics[4 * BANDS + band] = sums[3 * BANDS + band] / (frames * loudest);
    }
    statistics[5 * BANDS] = sums[4 * BANDS + 1] / weight + ${float_literal(least_step)};
    statistics[5 * BANDS + 1] = weight / (frames * sqrtf(sqrtf(loudest)));
    statistics[5 * BANDS + 2] = sums[4 * BANDS + 2] / (frames * loudest);
    for (int i = 2 * BANDS; i < 5 * BANDS + 3; i++) {
        statistics[i] = logarithm(statistics[i]);
    }
}
