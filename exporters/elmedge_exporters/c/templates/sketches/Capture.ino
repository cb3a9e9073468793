// Sends the samples of the sensor in elmedge_sensor.h to `elmedge record`: motion as CSV, and sound in frames.

#define RECORD_SOUND ${1 if sound else 0} // A XIAO ESP32S3 Sense has no IMU, so there it is always sound.

#if RECORD_SOUND || defined(ARDUINO_XIAO_ESP32S3)
#define ELMEDGE_SOUND
#define ELMEDGE_RATE 16000
#elif defined(ARDUINO_ARDUINO_NANO33BLE)
#define NAMES "aX,aY,aZ,gX,gY,gZ"
#define ELMEDGE_CHANNELS 6
#define ELMEDGE_RATE 0 // the IMU's own
#define ELMEDGE_IMU_AXES {0, 1, 2, 3, 4, 5}
#define ELMEDGE_G 1.0f
#else // For your own sensor, set these three, and fill in read_sensor.
#define NAMES "value"
#define ELMEDGE_CHANNELS 1
#define ELMEDGE_RATE 100
#endif
#include "elmedge_crc.h"
#include "elmedge_sensor.h"

void setup()
{
    Serial.begin(115200);
    board::begin();
}

void loop()
{
    static bool was_silent;
    unsigned long lost;
    const bool has_opened = board::port_has_opened();
    if (board::is_silent() && (has_opened || !was_silent)) {
        Serial.println(F("# the sensor gives nothing"));
    }
    was_silent = board::is_silent();
#ifdef ELMEDGE_SOUND
    static struct {
        char magic[4];
        uint16_t counter, count;
        uint32_t rate;
        int16_t samples[256 + 1]; // and then the CRC
    } frame = {{'E', 'L', 'M', 'S'}, 0, 0, ELMEDGE_RATE, {0}};
    frame.count += board::read(frame.samples + frame.count, 256 - frame.count, &lost);
    if (frame.count == 256 || (lost && frame.count)) {
        frame.samples[frame.count] = crc_of(&frame.counter, 8 + 2 * frame.count);
        Serial.write((const uint8_t *)&frame, 14 + 2 * frame.count);
        frame.counter++;
        frame.count = 0;
    }
    frame.counter += lost > 0; // A counter that skips tells of the loss.
#else
    static bool has_header;
    if (has_opened) {
        Serial.println(F(NAMES));
        has_header = true;
    }
    float sample[ELMEDGE_CHANNELS];
    if (board::read(sample, 1, &lost) && has_header) {
        for (int channel = 0; channel < ELMEDGE_CHANNELS; channel++) {
            Serial.print(sample[channel], 4);
            Serial.print(channel + 1 < ELMEDGE_CHANNELS ? F(",") : F("\r\n"));
        }
    } else if (lost) {
        Serial.print(F("# lost "));
        Serial.println(lost);
        Serial.println(); // A blank line ends the take, so that no window spans the gap.
    }
#endif
}
