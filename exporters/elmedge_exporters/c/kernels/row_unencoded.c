/* ---- Checking raw values, which every member reads as they are ---- */

#define ANY_CATEGORIES ${any_categories}

${tables}

static int encode(const feature_type *features, input_type *inputs)
{
    int index;
    inputs[0] = 0;
    for (index = 0; index < FEATURES; index++) {
        const feature_type x = features[index];
        if (magnitude(x) == INFINITE_BITS) return ${NAME}_ERROR_INFINITE;
        if (!ANY_CATEGORIES || categories[index] < 0 || magnitude(x) > INFINITE_BITS) continue;
        if (x < 0 || x >= categories[index] || x != (feature_type)(int)x) return ${NAME}_ERROR_CATEGORY;
    }
    return 0;
}
