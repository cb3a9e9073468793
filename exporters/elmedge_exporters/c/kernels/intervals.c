/* Statistics of equal parts of a channel x. The compiler drops those that are not stored. */
static void ${function}(const float *x, float *RESTRICT statistics)
{
    enum { COUNT = ${parts}, SIZE = ${size} };
    int part, t;
    for (part = 0; part < COUNT; part++) {
        const float *start = x + (int32_t)part * (LENGTH - SIZE) / (COUNT > 1 ? COUNT - 1 : 1);
        /* Sums are taken from the first sample, so that an offset does not swamp them. */
        float mean = 0.0f, slope = 0.0f, distances = 0.0f, steps = 0.0f, least = start[0], greatest = start[0];
        for (t = 1; t < SIZE; t++) {
            mean += start[t] - start[0];
            steps += fabsf(start[t] - start[t - 1]);
            least = least < start[t] ? least : start[t];
            greatest = greatest > start[t] ? greatest : start[t];
        }
        mean = start[0] + mean / SIZE;
        for (t = 0; t < SIZE; t++) {
            distances += fabsf(start[t] - mean);
            slope += (start[t] - mean) * (float)(2 * t - (SIZE - 1));
        }
${stores}
    }
}
