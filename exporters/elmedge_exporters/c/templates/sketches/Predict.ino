// Runs the model's self-test, and then prints its answer for each ${"window" if window else "row"} of the sensor in elmedge_sensor.h.

#include "elmedge_example.h"

%% set features = "&stream" if takes_blocks else "stream.ring" if window else "features"
%% if window
static ${name}_stream stream;
%% else
static ${feature_type} features[${NAME}_N_FEATURES];
%% endif
%% if learns and window
static ${name}_state state; // Teach it healthy data with ${name}_learn(&state, ${features}).
%% endif
static ${result_type} results[${outputs}];

void setup()
{
%% if learns and window
    ${name}_init(&state);
%% endif
    begin_example(${"&stream" if window else ""});
}

void loop()
{
    if (!${"answer_is_due(&stream)" if window else "read_samples(features, 1)"}) {
        return;
    }
    const int status = ${name}_${"score(&state, " if learns and window else "predict("}${features}, results);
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
    delay(0); // lets an ESP8266 attend to its radio
}
