/* Statistics of equal parts of a channel x. The compiler drops those that are not stored. */
APART void ${function}(const int16_t *x, int32_t *RESTRICT statistics)
{
    enum { COUNT = ${parts}, SIZE = ${size}, WIDER = 4096 / ONE };
    int part, t;
    for (part = 0; part < COUNT; part++) {
        const int16_t *start = x + (int32_t)part * (LENGTH - SIZE) / (COUNT > 1 ? COUNT - 1 : 1);
        int32_t mean = start[0], distances = 0, steps = 0, least = start[0], greatest = start[0];
        int64_t slope = 0;
        for (t = 1; t < SIZE; t++) {
            const int32_t step = (int32_t)start[t] - start[t - 1];
            mean += start[t];
            steps += step < 0 ? -step : step;
            least = least < start[t] ? least : start[t];
            greatest = greatest > start[t] ? greatest : start[t];
        }
        mean /= SIZE;
        for (t = 0; t < SIZE; t++) {
            distances += start[t] < mean ? mean - start[t] : start[t] - mean;
            slope += (int64_t)start[t] * (2 * (int32_t)t - (SIZE - 1));
        }
${stores}
    }
}
