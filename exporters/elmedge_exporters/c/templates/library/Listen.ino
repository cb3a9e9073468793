// Runs the model's self-test, and then listens to the sensor and prints each ${"alarm" if task == "anomaly" else "event"} once.
%% if teachable
// To teach it, hold the button while you make a gesture, and let go as it ends. Do that five times.
%% endif

#include <${name}.h>

%% if sound
%% elif rate
static const unsigned long MICROSECONDS_PER_SAMPLE = ${(1e6 / rate) | round | int}; // ${"%.6g" % rate} Hz, as in training
%% else
static const unsigned long MICROSECONDS_PER_SAMPLE = ${20000 if window else 1000000}; // Set this to the rate of the training data.
%% endif
%% if teachable
static const int BUTTON = 2; // between this pin and ground
static const int TAUGHT_CLASS = ${"%s_N_CLASSES; // the first spare class" % NAME if spare else "0; // Set this to the class to teach."}
%% endif

%% if not sound
static unsigned long last_sample;
%% endif
static ${name}_listener listener;
%% if teachable
static ${name}_state state;
static bool lesson_due;
%% elif learns
static ${name}_state state; // Teach it healthy data with ${name}_learn.
%% endif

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
    Serial.println(${name}_self_test(${"&listener.stream" if sound else ""}) == 0 ? F("self-test passed") : F("self-test FAILED"));
%% if teachable
    pinMode(BUTTON, INPUT_PULLUP);
%% endif
%% if teachable or learns
    ${name}_init(&state);
%% endif
    ${name}_listener_init(&listener);
%% if not sound
    last_sample = micros();
%% endif
}

void loop()
{
%% if sound
    ${sample_type} sample[1];
    if (!next_sample(sample)) {
        return;
    }
%% else
%% if window
    // If an answer takes longer than a sample, take samples in an interrupt: see ${name}_store in ${name}.h.
%% endif
    if (micros() - last_sample < MICROSECONDS_PER_SAMPLE) {
        return;
    }
    last_sample += MICROSECONDS_PER_SAMPLE;
    ${sample_type} sample[${NAME}_N_${"CHANNELS" if window else "FEATURES"}];
    read_sensor(sample);
%% endif
%% if teachable
    if (digitalRead(BUTTON) == LOW) {
        ${name}_add_sample(&listener.stream, sample);
        lesson_due = true;
        return;
    }
    if (lesson_due) { // The next window holds the gesture.
        const int taught = ${name}_push_teach(&state, &listener.stream, sample, TAUGHT_CLASS);
        if (taught != ${NAME}_NOT_READY) {
            lesson_due = false;
            Serial.print(taught < 0 ? F("error ") : F("lesson "));
            Serial.println(taught < 0 ? taught : ${name}_lessons(&state, TAUGHT_CLASS));
        }
        return;
    }
%% endif
    float confidence;
    const int event = ${name}_${"listen_classify(&state, " if teachable else "listen_score(&state, " if learns else "listen("}&listener, sample, &confidence);
    if (event == ${NAME}_NO_EVENT) {
        return;
    }
    if (event < 0) {
        Serial.print(F("error "));
        Serial.println(event);
        return;
    }
%% if task == "anomaly"
    Serial.print(F("alarm"));
%% else
    Serial.print(F("event "));
    Serial.print(event);
    Serial.print(' ');
    Serial.print(${name}_class_name(event));
%% endif
    Serial.print(F(": "));
    Serial.println(confidence, 2);
    delay(0); // lets an ESP8266 attend to its radio
}
