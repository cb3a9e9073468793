// Runs the model's self-test, and then listens to the sensor in elmedge_sensor.h and prints each ${"alarm" if task == "anomaly" else "event"} once.
%% if teachable
// To teach it, hold the button while you make a gesture or say a word, and let go as that ends. Do so five times.
// Lessons are kept in flash.
%% endif

#include "elmedge_example.h"
%% if teachable
#include "elmedge_lessons.h"

static const int TEACH_PIN = 2; // The button is between this pin and ground.
static const int TAUGHT_CLASS = ${"%s_N_CLASSES; // the first spare class" % NAME if spare else "0; // Set this to the class to teach."}
static bool lesson_due;
%% elif learns

static ${name}_state state; // Teach it healthy data with ${name}_learn.
%% else

%% endif
static ${name}_listener listener;

void setup()
{
%% if teachable
    pinMode(TEACH_PIN, INPUT_PULLUP);
    load_lessons();
%% elif learns
    ${name}_init(&state);
%% endif
    ${name}_listener_init(&listener);
    begin_example(${"&listener.stream" if window else ""});
}

void loop()
{
%% if teachable
    const bool is_held = digitalRead(TEACH_PIN) == LOW;
    lesson_due |= is_held;
    if (!answer_is_due(&listener.stream) || is_held) {
        return;
    }
    if (lesson_due) { // This window holds the gesture.
        lesson_due = false;
        const int status = ${name}_teach(&lessons.state, ${"&listener.stream" if takes_blocks else "listener.stream.ring"}, TAUGHT_CLASS);
        Serial.print(status < 0 ? F("error ") : save_lessons() ? F("lesson ") : F("unsaved lesson "));
        Serial.println(status < 0 ? status : ${name}_lessons(&lessons.state, TAUGHT_CLASS));
        ${name}_listener_restart(&listener);
        return;
    }
%% elif window
    if (!answer_is_due(&listener.stream)) {
        return;
    }
%% else
    ${feature_type} features[${NAME}_N_FEATURES];
    if (!read_samples(features, 1)) {
        return;
    }
%% endif
    float confidence;
%% set suffix, state = ("_classify", "&lessons.state, ") if teachable else ("_score", "&state, ") if learns else ("", "")
    const int event = ${name}_listen${suffix}${"_window" if window else ""}(${state}&listener, ${"" if window else "features, "}&confidence);
    if (event == ${NAME}_ERROR_SENSOR) {
%% if takes_blocks
        Serial.println(listener.sensor.faults & ${NAME}_WARNING_DEAD ? F("the microphone is dead") : F("the microphone clips"));
%% else
        Serial.println(F("the sensor is stuck, or gives no values"));
%% endif
    } else if (event >= 0) {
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
    } else if (event != ${NAME}_NO_EVENT) {
        Serial.print(F("error "));
        Serial.println(event);
    }
}
