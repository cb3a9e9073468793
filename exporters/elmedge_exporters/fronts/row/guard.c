/* ---- Rows unlike any in training ---- */

struct guard {
    feature_type lower, upper;
    table_uint8 complete; /* 1 if training saw no gap in the column */
};

${tables}

int ${name}_check(const feature_type *features, unsigned char *causes)
{
    int found = 0, missing = 0;
    if (!features) {
        return ${NAME}_ERROR_NULL;
    }
    for (int index = 0; index < FEATURES; index++) {
        int cause = 0;
        if (is_missing(&features[index])) {
            missing++;
            cause = guards[index].complete ? ${NAME}_WARNING_GAP : 0;
        } else if (is_infinite(&features[index]) || features[index] < guards[index].lower
            || features[index] > guards[index].upper) {
            cause = ${NAME}_WARNING_FAR;
        }
        if (causes) {
            causes[index] = (unsigned char)cause;
        }
        found |= cause;
    }
    return missing > ${most_missing} ? found | ${NAME}_WARNING_MOSTLY_MISSING : found;
}
