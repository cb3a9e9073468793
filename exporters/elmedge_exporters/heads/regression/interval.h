#define ${NAME}_COVERAGE ${coverage}

/* Writes error bars around the predictions that these features gave. They hold the truth for that share of rows
 * like those of training. ${"No pointer may be NULL." if reads_features else "This model's do not depend on the features, which may be NULL."} */
void ${name}_interval(const ${feature_type} *features, const ${result_type} *predictions, ${result_type} *lower,
    ${result_type} *upper);
