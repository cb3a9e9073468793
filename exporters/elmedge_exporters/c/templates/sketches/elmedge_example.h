// What the examples share: the sensor's settings, the self-test, and moving samples to the model.

#pragma once
#include <${name}.h>

%% if takes_blocks
#define ELMEDGE_SOUND
#define ELMEDGE_RATE ${NAME}_RATE
%% else
#define ELMEDGE_CHANNELS ${NAME}_N_${"CHANNELS" if window else "FEATURES"}
%% if sample_type == "double"
#define ELMEDGE_SAMPLE double
%% endif
#define ELMEDGE_RATE ${"%.6g // as in training" % rate if rate else "0 // Training did not know its rate. Set it here, or train with --rate." if window else "1 // rows a second"}
%% if imu_axes
#define ELMEDGE_IMU_AXES {${imu_axes | join(", ")}}
#define ELMEDGE_G ${gravity}f
%% endif
%% endif
#include "elmedge_sensor.h"

static bool self_test_passed;

// The self-test comes first, since it takes longer than a sensor's driver can wait.
static void begin_example(${"%s_stream *stream" % name if window else ""})
{
    Serial.begin(115200);
    self_test_passed = ${name}_self_test(${"stream" if takes_blocks else ""}) == 0;
%% if window
    ${name}_stream_init(stream);
%% endif
    board::begin();
}

// Says how things stand whenever the port is opened, and once when the sensor falls silent.
static void report_state()
{
    static bool was_silent;
    if (board::port_has_opened()) {
        Serial.println(self_test_passed ? F("self-test passed") : F("self-test FAILED"));
        if (${name}_weights_id() != ${NAME}_WEIGHTS_ID) {
            Serial.println(F("an old model was linked in: clean the build"));
        }
        was_silent = false;
    }
    if (board::is_silent() && !was_silent) {
        Serial.println(F("the sensor gives nothing"));
    }
    was_silent = board::is_silent();
}

static size_t read_samples(board::Sample *samples, size_t most${", %s_stream *stream" % name if window else ""})
{
    unsigned long lost;
    const size_t count = board::read(samples, most, &lost);
    if (lost) {
        Serial.print(F("lost "));
        Serial.print(lost);
        Serial.println(F(" samples"));
%% if window
        ${name}_stream_init(stream); // so that no window, and no event, spans the gap
%% endif
    }
    report_state();
    return count;
}
%% if takes_blocks

// Gives the stream the next block, and returns true when an answer is due.
static bool answer_is_due(${name}_stream *stream)
{
    static int16_t block[256];
    static size_t taken, count;
    if (taken == count) {
        count = read_samples(block, sizeof block / sizeof *block, stream);
        taken = 0;
    }
    int due;
    taken += ${name}_add_block(stream, block + taken, count - taken, &due);
    return due;
}
%% elif window

// Gives the stream the next sample, and returns true when an answer is due.
static bool answer_is_due(${name}_stream *stream)
{
    float values[${NAME}_N_CHANNELS];
    if (!read_samples(values, 1, stream)) {
        return false;
    }
%% if has_gaps
    return ${name}_add_sample(stream, values);
%% else
    static const float counts_per_unit[] = {${counts_per_unit | join(", ")}};
    static int16_t sample[${NAME}_N_CHANNELS]; // A missing value repeats the one before it.
    for (int channel = 0; channel < ${NAME}_N_CHANNELS; channel++) {
        const float counts = values[channel] * counts_per_unit[channel];
        sample[channel] = isnan(counts) ? sample[channel] : lround(constrain(counts, -32768.0f, 32767.0f));
    }
    return ${name}_add_sample(stream, sample);
%% endif
}
%% endif
