/* Runs the model's self-test, and then ${"streams samples to it until it answers" if window else "predicts once"}. */

#include <stdio.h>

#include "${name}.h"

/* Read your sensor here. ${name}.h gives each value's units, and says what stands for a missing one. */
static void read_sensor(${sample_type} *${values})
{
%% for line in readings
    ${line}
%% endfor
}

int main(void)
{
    static ${result_type} results[${outputs}];
%% if window
    static ${name}_stream stream;
%% endif
    const int failures = ${name}_self_test(${"&stream" if takes_blocks else ""}) + (${name}_weights_id() != ${NAME}_WEIGHTS_ID);
    puts(failures ? "self-test FAILED" : "self-test passed");

%% if window
%% if learns
    static ${name}_state state;
    ${name}_init(&state);
%% endif
    ${name}_stream_init(&stream);
    int status = ${NAME}_NOT_READY;
    while (status == ${NAME}_NOT_READY) {
        ${sample_type} sample[${NAME}_N_CHANNELS];
        read_sensor(sample);
        status = ${push};
    }
%% else
    static ${sample_type} features[${NAME}_N_FEATURES];
    read_sensor(features);
    const int status = ${name}_predict(features, results);
%% endif

    printf("%s %d", status < 0 ? "error" : "answer", status);
%% if task == "classification"
    printf(" %s", ${name}_class_name(status));
%% endif
    putchar(':');
    for (int i = 0; i < ${outputs}; i++) {
        printf(" %.4f", (double)results[i]);
    }
    putchar('\n');
    return failures || status < 0;
}
