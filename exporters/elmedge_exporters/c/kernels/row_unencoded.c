/* ---- Checking raw values, which every member reads as they are ---- */

${tables}

static int encode(const feature_type *features, float *inputs)
{
    int index;
    inputs[0] = 0.0f;
    for (index = 0; index < FEATURES; index++) {
        const feature_type x = features[index];
        if (isinf(x)) return ${NAME}_ERROR_INFINITE;
        if (categories[index] < 0 || isnan(x)) continue;
        if (x < 0 || x >= categories[index] || x != (feature_type)(int)x) return ${NAME}_ERROR_CATEGORY;
    }
    return 0;
}
