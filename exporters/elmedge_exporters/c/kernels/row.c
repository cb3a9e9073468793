/* ---- From raw values to inputs ---- */

enum { LINEAR, SOFTSIGN, ONEHOT };

struct column {
    feature_type fill, center, scale;
    float gain;
    int16_t categories;
    uint8_t kind, flags_missing;
};

${tables}

/* Each column in turn gives its number or its one-hots, then its flag for a missing value. */
static int encode(const feature_type *features, float *inputs)
{
    int index, code;
    for (index = 0; index < FEATURES; index++) {
        const struct column *column = &columns[index];
        const feature_type x = features[index];
        const int missing = isnan(x) != 0;
        if (isinf(x)) return ${NAME}_ERROR_INFINITE;
        if (column->kind == ONEHOT) {
            int known = missing;
            for (code = 0; code < column->categories; code++) {
                known |= x == (feature_type)code;
                *inputs++ = x == (feature_type)code ? column->gain : 0.0f;
            }
            if (!known) return ${NAME}_ERROR_CATEGORY;
        } else {
            feature_type z = ((missing ? column->fill : x) - column->center) * column->scale;
            if (column->kind == SOFTSIGN) z /= 1 + (z < 0 ? -z : z);
            *inputs = (float)z * column->gain;
            if (!isfinite(*inputs)) return ${NAME}_ERROR_OVERFLOW;
            inputs++;
        }
        if (column->flags_missing) *inputs++ = (float)missing;
    }
    return 0;
}
