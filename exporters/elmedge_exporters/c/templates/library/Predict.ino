%% if window
// Runs the model's self-test, and then streams the sensor's samples to the model and prints each answer.
%% else
// Runs the model's self-test, and then predicts once a second.
%% endif

#include <${name}.h>

%% if window
%% if sound
%% elif rate
static const unsigned long MICROSECONDS_PER_SAMPLE = ${(1e6 / rate) | round | int}; // ${"%.6g" % rate} Hz, as in training
%% else
static const unsigned long MICROSECONDS_PER_SAMPLE = 20000; // Set this to the rate of the training data.
%% endif

%% if not sound
static unsigned long last_sample;
%% endif
static ${name}_stream stream;
%% if learns
static ${name}_state state; // Teach it a healthy window with ${name}_learn(&state, stream.ring).
%% endif
%% else
static ${sample_type} features[${NAME}_N_FEATURES];
%% endif
static ${result_type} results[${outputs}];

%% if sound
${microphone}
%% else
// Read your sensor here, ${units}
static void read_sensor(${sample_type} *${values})
{
%% for line in readings
    ${line}
%% endfor
}
%% endif

void setup()
{
    Serial.begin(9600);
    if (${name}_weights_id() != ${NAME}_WEIGHTS_ID) {
        Serial.println(F("an old model was linked in: clean the build"));
    }
    Serial.println(${name}_self_test(${"&stream" if sound else ""}) == 0 ? F("self-test passed") : F("self-test FAILED"));
%% if window
%% if learns
    ${name}_init(&state);
%% endif
    ${name}_stream_init(&stream);
%% if not sound
    last_sample = micros();
%% endif
%% endif
}

void loop()
{
%% if window
%% if sound
    ${sample_type} sample[1];
    if (!next_sample(sample)) {
        return;
    }
%% else
    // If an answer takes longer than a sample, take samples in an interrupt: see ${name}_store in ${name}.h.
    if (micros() - last_sample < MICROSECONDS_PER_SAMPLE) {
        return;
    }
    last_sample += MICROSECONDS_PER_SAMPLE;
    ${sample_type} sample[${NAME}_N_CHANNELS];
    read_sensor(sample);
%% endif
    const int status = ${push};
    if (status == ${NAME}_NOT_READY) {
        return;
    }
%% else
    read_sensor(features);
    const int status = ${name}_predict(features, results);
%% endif
    Serial.print(status < 0 ? F("error ") : F("answer "));
    Serial.print(status);
%% if task == "classification"
    Serial.print(' ');
    Serial.print(${name}_class_name(status));
%% endif
    Serial.print(':');
    for (int i = 0; i < ${outputs}; i++) {
        Serial.print(' ');
        Serial.print(results[i], 4);
    }
    Serial.println();
    ${"delay(0); // lets an ESP8266 attend to its radio" if window else "delay(1000);"}
}
