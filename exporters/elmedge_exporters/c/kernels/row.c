/* ---- From raw values to inputs ---- */

#define PLAIN ${plain} /* whether every column is a number that is only scaled */
#define ANY_CATEGORIES ${any_categories}
#define ANY_FLAGS ${any_flags}
#define ONE ${one} /* as an input */
#define LARGEST_INPUT ${largest}

enum { LINEAR, SOFTSIGN, ONEHOT };

struct column {
    feature_type fill, center, scale;
${more_fields}};

${tables}

/* Each column in turn gives its number or its one-hots, then its flag for a missing value. */
static int encode(const feature_type *features, input_type *inputs)
{
    const FLASH struct column *column;
    int i;
    for (i = ${used_inputs}; i < INPUTS; i++) inputs[i] = 0;
    for (column = columns; column < columns + FEATURES; column++) {
        feature_type x = *features++;
        const int missing = magnitude(x) >= INFINITE_BITS;
        if (missing) {
            if (magnitude(x) == INFINITE_BITS) return ${NAME}_ERROR_INFINITE;
            x = column->fill;
        }
#if ANY_CATEGORIES
        if (column->kind == ONEHOT) {
            const input_type hot = (input_type)column->gain;
            const int code = !missing && x >= 0 && x < column->categories ? (int)x : -1;
            if (!missing && (code < 0 || x != (feature_type)code)) return ${NAME}_ERROR_CATEGORY;
            for (i = 0; i < column->categories; i++) *inputs++ = i == code ? hot : 0;
        } else
#endif
        {
            /* One operation to a statement, so that every compiler rounds alike. */
            x -= column->center;
            x *= column->scale;
#if !PLAIN
            if (column->kind == SOFTSIGN) {
                const feature_type divisor = 1 + absolute(x);
                x /= divisor;
                x *= (feature_type)column->gain;
            }
#endif
            if (magnitude(x) > bits_of(LARGEST_INPUT)) {
                if (!INTEGER || magnitude(x) >= INFINITE_BITS) return ${NAME}_ERROR_OVERFLOW;
                x = bits_of(x) < 0 ? -LARGEST_INPUT : LARGEST_INPUT;
            }
            *inputs++ = (input_type)x;
        }
#if ANY_FLAGS
        if (column->flags_missing) *inputs++ = missing ? ONE : 0;
#endif
    }
    return 0;
}
