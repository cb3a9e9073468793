// Runs the model's self-test, and then predicts once a second.

#include <${name}.h>

static ${feature_type} features[${NAME}_N_FEATURES];
static ${result_type} results[${outputs}];

// Put your own readings here, in the units of training. NAN is a missing value.
static void read_features()
{
${readings}
}

void setup()
{
    Serial.begin(9600);
    Serial.println(${name}_self_test() == 0 ? F("self-test passed") : F("self-test FAILED"));
}

void loop()
{
    read_features();
    const int status = ${name}_predict(features, results);
    Serial.print(status < 0 ? F("error ") : F("answer "));
    Serial.print(status);
#ifdef ${NAME}_N_CLASSES
    Serial.print(' ');
    Serial.print(${name}_class_name(status));
#endif
    Serial.print(':');
    for (int i = 0; i < ${outputs}; i++) {
        Serial.print(' ');
        Serial.print(results[i], 4);
    }
    Serial.println();
    delay(1000);
}
