/* ---- Rows unlike any in training ---- */

struct guard {
    feature_type lower, upper;
    uint8_t complete; /* whether training saw no gap in it */
};

${tables}

int ${name}_check(const feature_type *features, unsigned char *causes)
{
    int index, found = 0, missing = 0;
    if (!features) return ${NAME}_ERROR_NULL;
    for (index = 0; index < FEATURES; index++) {
        const feature_type x = features[index];
        int own = x < guards[index].lower || x > guards[index].upper ? ${NAME}_WARNING_FAR : 0;
        if (magnitude(x) > INFINITE_BITS) {
            missing++;
            if (guards[index].complete) own = ${NAME}_WARNING_GAP;
        }
        if (causes) causes[index] = (unsigned char)own;
        found |= own;
    }
    return missing > ${most_missing} ? found | ${NAME}_WARNING_MOSTLY_MISSING : found;
}
