/* ---- Checking raw values, which every member reads as they are ---- */

#define INPUTS 1
typedef char encoded_type;
%% if any_categories

/* How many each column has, or -1 for a number. */
${tables}
%% endif

static int encode(const feature_type *features, encoded_type *inputs)
{
    inputs[0] = 0;
    for (int index = 0; index < FEATURES; index++) {
        if (is_infinite(&features[index])) {
            return ${NAME}_ERROR_INFINITE;
        }
%% if any_categories
        if (categories[index] >= 0 && !is_missing(&features[index])) {
            const feature_type x = features[index];
            if (x < 0 || x >= (feature_type)categories[index] || x != (feature_type)(int)x) {
                return ${NAME}_ERROR_CATEGORY;
            }
        }
%% endif
    }
    return 0;
}
