/* Runs an exported model on the rows in features.bin, and writes to results.bin each row's return value, its novelty,
 * its fixed-point scores, its results and any error bars, all as doubles. It prints the self-test's count of failures. */

#include <stdio.h>

#include "${header}"

#ifdef ${NAME}_COVERAGE
#define RESULTS (3 * ${outputs})
#else
#define RESULTS ${outputs}
#endif

int main(void)
{
    static ${sample_type} ${"samples" if takes_blocks else "features"}[${features}];
%% if takes_blocks
    static ${name}_stream features[1];
%% endif
    static ${result_type} results[RESULTS];
    static int32_t scores[${outputs}];
    FILE *in = fopen("features.bin", "rb"), *out = fopen("results.bin", "wb");
    if (!in || !out) {
        return 2;
    }
%% if takes_blocks
    while (fread(samples, sizeof samples, 1, in) == 1) {
        ${name}_stream_init(features);
        for (long t = 0; t < ${NAME}_WINDOW; t++) {
            ${name}_add_sample(features, samples + t);
        }
%% else
    while (fread(features, sizeof features, 1, in) == 1) {
%% endif
        double record[2 + ${outputs} + RESULTS] = {0};
        record[0] = ${name}_predict(features, results);
#ifdef ${NAME}_COVERAGE
        ${name}_interval(features, results, results + ${outputs}, results + 2 * ${outputs});
#endif
%% if guarded
        float again[${outputs}], novelty;
        ${name}_novelty(features, again, &novelty);
        record[1] = (double)novelty;
%% endif
%% if integer
        ${name}_predict_fixed(features, scores);
%% endif
        for (int i = 0; i < ${outputs} + RESULTS; i++) {
            record[2 + i] = i < ${outputs} ? (double)scores[i] : (double)results[i - ${outputs}];
        }
        if (fwrite(record, sizeof record, 1, out) != 1) {
            return 2;
        }
    }
    printf("%d\n", ${name}_self_test(${"features" if takes_blocks else ""}));
    return fclose(in) || fclose(out) ? 2 : 0;
}
