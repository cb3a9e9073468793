/* ---- From raw values to inputs ---- */

#define INPUTS ${inputs}
typedef ${"int16_t" if integer else "float"} encoded_type;

%% if not plain
enum { LINEAR, SOFTSIGN, ONEHOT }; /* the kinds of column */

%% endif
struct column {
    feature_type fill, center, scale;
%% if not plain
    float gain;
    table_int16 categories;
    table_uint8 kind, flags_missing;
%% endif
};

${tables}

/* Scales a number into an input. Returns 0, or an error code. */
INLINE int encode_number(feature_type raw, const FLASH struct column *column, encoded_type *input)
{
%% if integer
    /* One operation to a statement, so that every compiler rounds alike. */
    STRICT_FLOAT feature_type x = raw - column->center;
%% else
    feature_type x = raw - column->center;
%% endif
    x = x * column->scale;
%% if any_squashed
    if (column->kind == SOFTSIGN) {
        const ${"STRICT_FLOAT " if integer else ""}feature_type divisor = 1 + ${"fabsf" if feature_type == "float" else "fabs"}(x);
        x = x / divisor;
        x = x * (feature_type)column->gain;
    }
%% endif
    const feature_type scaled = x, largest = ${largest};
    if (${feature_type}_magnitude(&scaled) > ${feature_type}_magnitude(&largest)) {
%% if integer
        if (${feature_type}_magnitude(&scaled) >= ${feature_type.upper()}_INFINITY) {
            return ${NAME}_ERROR_OVERFLOW;
        }
        x = ${feature_type}_bits(&scaled) < 0 ? -largest : largest;
%% else
        return ${NAME}_ERROR_OVERFLOW;
%% endif
    }
    *input = (encoded_type)x;
    return 0;
}

/* Each column in turn gives its number${" or its one-hots" if any_categories else ""}${", then any flag for a missing value" if any_flags else ""}. */
static int encode(const feature_type *features, encoded_type *inputs)
{
%% if used_inputs < inputs
    for (int padding = ${used_inputs}; padding < INPUTS; padding++) {
        inputs[padding] = 0;
    }
%% endif
    for (const FLASH struct column *column = columns; column < columns + FEATURES; column++) {
        feature_type x = *features++;
        const int missing = ${feature_type}_magnitude(&x) >= ${feature_type.upper()}_INFINITY;
        if (missing) {
            if (is_infinite(&x)) {
                return ${NAME}_ERROR_INFINITE;
            }
            x = column->fill;
        }
%% if any_categories
        if (column->kind == ONEHOT) {
            const encoded_type hot = (encoded_type)column->gain;
            const int code = !missing && x >= 0 && x < (feature_type)column->categories ? (int)x : -1;
            if (!missing && (code < 0 || x != (feature_type)code)) {
                return ${NAME}_ERROR_CATEGORY;
            }
            for (int category = 0; category < column->categories; category++) {
                *inputs++ = category == code ? hot : (encoded_type)0;
            }
        } else if (encode_number(x, column, inputs++)) {
%% else
        if (encode_number(x, column, inputs++)) {
%% endif
            return ${NAME}_ERROR_OVERFLOW;
        }
%% if any_flags
        if (column->flags_missing) {
            *inputs++ = (encoded_type)(missing ? ${unit} : 0);
        }
%% endif
    }
    return 0;
}
