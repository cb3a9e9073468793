/* Runs the model's self-test, and then predicts once. */

#include <math.h>
#include <stdio.h>

#include "${name}.h"

int main(void)
{
    static ${feature_type} features[${NAME}_N_FEATURES];
    static ${result_type} results[${outputs}];
    const int failures = ${name}_self_test();
    int status;
    puts(failures ? "self-test FAILED" : "self-test passed");

    /* Put your own readings here, in the units of training. NAN is a missing value. */
${readings}

    status = ${name}_predict(features, results);
    printf("%s %d", status < 0 ? "error" : "answer", status);
#ifdef ${NAME}_N_CLASSES
    printf(" %s", ${name}_class_name(status));
#endif
    putchar(':');
    for (int i = 0; i < ${outputs}; i++) printf(" %.4f", (double)results[i]);
    putchar('\n');
    return failures || status < 0;
}
