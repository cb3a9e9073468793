// The sensor. This file is the same in every example and in the capture sketch, so that a model is trained on just the
// samples that it will be given. It knows the IMU and the microphone of an Arduino Nano 33 BLE Sense, and the
// microphone of a XIAO ESP32S3 Sense. For any other sensor, fill in read_sensor, and copy this file to each sketch.
//
// A sketch defines these first:
//   ELMEDGE_SOUND     for a microphone; or else ELMEDGE_CHANNELS, and ELMEDGE_SAMPLE unless that is float
//   ELMEDGE_RATE      samples a second. 0 takes the IMU's own rate, or else 100
//   ELMEDGE_IMU_AXES  if the channels are the IMU's: their places among aX, aY, aZ, gX, gY, gZ
//   ELMEDGE_G         with that, what the accelerometer gives for 1 g. The gyroscope gives degrees a second

#pragma once
#include <Arduino.h>

#ifdef ELMEDGE_SOUND
#define ELMEDGE_CHANNELS 1
#define ELMEDGE_SAMPLE int16_t
#elif !defined(ELMEDGE_SAMPLE)
#define ELMEDGE_SAMPLE float
#endif

// ==== YOUR SENSOR: write one value for each channel, in the order of the model's header and in the units of training.
// It is called on time, from a timer's interrupt or a thread, so it must be quick and must not print. A driver with
// an interrupt of its own, as a microphone's has, can call board::store from there instead, and return false here.
static inline bool read_sensor(ELMEDGE_SAMPLE *sample)
{
    sample[0] = analogRead(A0);
    return true;
}

#ifdef ARDUINO_ARCH_MBED
#include <mbed.h>
#endif
#if defined(ELMEDGE_SOUND) && defined(ARDUINO_ARDUINO_NANO33BLE)
#define ELMEDGE_PDM
#include <PDM.h>
#elif defined(ELMEDGE_SOUND) && defined(ARDUINO_XIAO_ESP32S3)
#define ELMEDGE_I2S
#include <ESP_I2S.h> // of the esp32 core, version 3 or later
#elif defined(ELMEDGE_IMU_AXES) && defined(ARDUINO_ARDUINO_NANO33BLE)
#define ELMEDGE_IMU
#include <Arduino_LSM9DS1.h> // Install both libraries: the board's revision is found as it starts.
static LSM9DS1Class &first_imu = IMU;
#include <Arduino_BMI270_BMM150.h> // From here on, IMU is this one.
#endif

namespace board {

typedef ELMEDGE_SAMPLE Sample;
constexpr double RATE = ELMEDGE_RATE > 0 ? ELMEDGE_RATE : 100;

// ---- The queue. One interrupt or thread writes to it, and loop() reads it.

#ifdef __AVR__
typedef uint8_t Index; // A longer one could change while it is half read.
const unsigned QUEUE_BYTES = RATE <= 1 ? 0 : 96;
static inline void barrier() { __asm__ volatile("" ::: "memory"); }
#else
typedef unsigned Index;
#if defined(ARDUINO_ARCH_MBED) || defined(ARDUINO_ARCH_ESP32)
const unsigned QUEUE_BYTES = 16384; // half a second of sound
#else
const unsigned QUEUE_BYTES = 2048;
#endif
static inline void barrier() { __sync_synchronize(); }
#endif
const unsigned CAPACITY = 2 + QUEUE_BYTES / sizeof(Sample[ELMEDGE_CHANNELS]);

static Sample queue[CAPACITY][ELMEDGE_CHANNELS];
static volatile Index head, tail;
static volatile unsigned long dropped, reported;

// After a loss nothing is stored until the reader has come to it, so that it knows where the gap is.
static inline void store(const Sample *samples, size_t count)
{
    const unsigned first = head, room = (tail + CAPACITY - first - 1) % CAPACITY;
    if (dropped != reported || count > room) {
        dropped = dropped + count;
        return;
    }
    const size_t before_end = count < CAPACITY - first ? count : CAPACITY - first;
    barrier();
    memcpy(queue[first], samples, before_end * sizeof *queue);
    memcpy(queue[0], samples + before_end * ELMEDGE_CHANNELS, (count - before_end) * sizeof *queue);
    barrier();
    head = (first + count) % CAPACITY;
}

// ---- The drivers. Each has start_driver, and `poll`, which a thread calls again and again.

#if defined(ELMEDGE_PDM) || defined(ELMEDGE_I2S)
static_assert(ELMEDGE_RATE == 16000 || ELMEDGE_RATE == 8000, "This microphone gives 16 kHz. Train with --rate 16000.");
const size_t BLOCK = 256;

// Takes a block at 16 kHz. For 8 kHz it keeps every other sample, after a half-band filter.
static void store_sound(int16_t *block, size_t count)
{
    static int16_t x[10 + BLOCK];
    if (ELMEDGE_RATE == 8000) {
        memcpy(x + 10, block, count * sizeof *block);
        for (size_t t = 0; t < count; t += 2) {
            const long sum = 256L * x[t + 5] + 150L * (x[t + 4] + x[t + 6]) - 25L * (x[t + 2] + x[t + 8])
                + 3L * (x[t] + x[t + 10]);
            block[t / 2] = constrain(sum / 512, -32768L, 32767L);
        }
        memmove(x, x + count, 10 * sizeof *x);
        count /= 2;
    }
    store(block, count);
}
#endif

#if defined(ELMEDGE_PDM)
// The driver counts bytes, and stops for good if a block is still unread when the next is due.
static void on_pdm_block()
{
    static int16_t block[BLOCK];
    while (const int bytes = PDM.read(block, sizeof block)) {
        store_sound(block, bytes / sizeof *block);
    }
}

static bool start_driver()
{
    PDM.onReceive(on_pdm_block);
    return PDM.begin(1, 16000);
}

static inline void poll() {}
const bool POLLED_IN_BACKGROUND = false;

#elif defined(ELMEDGE_I2S)
static I2SClass microphone;
static unsigned long last_block;

static bool start_driver()
{
    microphone.setPinsPdmRx(42, 41);
    const bool started = microphone.begin(I2S_MODE_PDM_RX, 16000, I2S_DATA_BIT_WIDTH_16BIT, I2S_SLOT_MODE_MONO);
    last_block = millis();
    return started;
}

// It waits for a block. The driver's DMA holds 75 ms besides the buffer that it is filling, and drops more in silence.
static void poll()
{
    static int16_t block[BLOCK];
    const size_t bytes = microphone.readBytes((char *)block, sizeof block);
    if (bytes) {
        const unsigned long waited = millis() - last_block;
        last_block += waited;
        dropped = dropped + (waited > 75 ? (waited - 75) * (ELMEDGE_RATE / 1000) : 0);
        store_sound(block, bytes / sizeof *block);
    }
}
const bool POLLED_IN_BACKGROUND = true;

#elif defined(ELMEDGE_IMU)
static bool is_first_revision;

static bool start_driver()
{
    Wire1.begin();
    Wire1.beginTransmission(0x6b); // the LSM9DS1's address
    is_first_revision = Wire1.endTransmission() == 0;
    const bool started = is_first_revision ? first_imu.begin() : IMU.begin();
    if (started) {
        Wire1.setClock(400000);
    }
    return started;
}

template <class Imu> static bool read_imu(Imu &imu, float *axes)
{
    return imu.accelerationAvailable() && imu.readAcceleration(axes[0], axes[1], axes[2])
        && imu.readGyroscope(axes[3], axes[4], axes[5]);
}

// The IMU sets the pace. A model of another rate gets samples that are interpolated between the IMU's.
static void poll()
{
    static const uint8_t places[ELMEDGE_CHANNELS] = ELMEDGE_IMU_AXES;
    static float before[6], phase = 1;
    static unsigned long last_sample;
    const float own_rate = is_first_revision ? 119 : 100, ratio = ELMEDGE_RATE > 0 ? own_rate / RATE : 1;
    const float step = ratio > 0.95f && ratio < 1.05f ? 1 : ratio;
    float axes[6];
    if (!(is_first_revision ? read_imu(first_imu, axes) : read_imu(IMU, axes))) {
        return;
    }
    const float periods = (micros() - last_sample) * 1e-6f * own_rate;
    if (!last_sample || periods > 1.7f) {
        dropped = dropped + (last_sample ? 1 + (unsigned long)((periods - 1.7f) / step) : 0);
        phase = 1;
    }
    last_sample = micros();
    for (; phase <= 1; phase += step) {
        Sample sample[ELMEDGE_CHANNELS];
        for (int channel = 0; channel < ELMEDGE_CHANNELS; channel++) {
            const int axis = places[channel];
            sample[channel] = (phase * axes[axis] + (1 - phase) * before[axis]) * (axis < 3 ? ELMEDGE_G : 1);
        }
        store(sample, 1);
    }
    phase -= 1;
    memcpy(before, axes, sizeof axes);
}
const bool POLLED_IN_BACKGROUND = true;

#else
const unsigned long PERIOD = (RATE < 0.1 ? 1e3 : 1e6) / RATE + 0.5;
static inline unsigned long now() { return RATE < 0.1 ? millis() : micros(); }
static unsigned long last_due;

static bool start_driver()
{
    last_due = now();
    return true;
}

// A sample that is a whole period late is lost. To read several at once instead would distort the window.
static void poll()
{
    if (now() - last_due >= PERIOD) {
        unsigned long missed = 0;
        for (last_due += PERIOD; now() - last_due >= PERIOD; last_due += PERIOD) {
            missed++;
        }
        Sample sample[ELMEDGE_CHANNELS] = {0};
        if (read_sensor(sample)) {
            dropped = dropped + missed;
            store(sample, 1);
        }
    }
}
const bool POLLED_IN_BACKGROUND = RATE <= 500; // The background is woken once a millisecond.
#endif

// ---- The background, in which samples are taken while loop() is busy with an answer.

static bool in_background;

static inline void poll_forever(void * = 0)
{
    for (;;) {
        poll();
        delay(1);
    }
}

static void start_background()
{
#if defined(ARDUINO_ARCH_MBED)
    static rtos::Thread thread(osPriorityHigh, 2048);
    in_background = thread.start(mbed::callback(poll_forever, (void *)0)) == osOK;
#elif defined(ARDUINO_ARCH_ESP32)
    in_background = xTaskCreate(poll_forever, "sensor", 4096, 0, 5, 0) == pdPASS;
#elif defined(__AVR__) && defined(TIMSK0)
    TIMSK0 |= _BV(OCIE0A); // This timer already runs, for millis().
    in_background = true;
#endif
}

// ---- What a sketch calls.

static bool started;
static unsigned long last_heard;

static void begin()
{
    started = start_driver();
    last_heard = millis();
    if (started && POLLED_IN_BACKGROUND) {
        start_background();
    }
}

// Takes up to `most` samples, and returns how many. Where samples were lost it returns 0, and says how many in `lost`.
static size_t read(Sample *samples, size_t most, unsigned long *lost)
{
    if (started && !in_background) {
        poll();
    }
    unsigned long gone;
    do {
        gone = dropped;
    } while (gone != dropped);
    barrier();
    const unsigned first = tail, end = head, waiting = (end < first ? CAPACITY : end) - first;
    const size_t count = waiting < most ? waiting : most;
    barrier();
    memcpy(samples, queue[first], count * sizeof *queue);
    barrier();
    tail = (first + count) % CAPACITY;
    *lost = count ? 0 : gone - reported;
    if (*lost) {
        reported = gone;
    }
    last_heard = count || *lost ? millis() : last_heard;
    return count;
}

// Whether the sensor failed to start, or has given nothing for two seconds more than it should.
static inline bool is_silent()
{
    return !started || millis() - last_heard > (unsigned long)(2000 + 1000 / RATE);
}

// True once each time that a computer opens the port. A board with native USB loses what it prints before that.
static inline bool port_has_opened()
{
    static bool was_open, has_looked;
    static unsigned long looked;
    if (has_looked && millis() - looked < 100) { // On some boards each look takes a millisecond.
        return false;
    }
    const bool was_closed = !was_open;
    has_looked = true;
    looked = millis();
    was_open = (bool)Serial;
    return was_open && was_closed;
}

} // namespace board

#if defined(__AVR__) && defined(TIMSK0)
ISR(TIMER0_COMPA_vect)
{
    TIMSK0 &= ~_BV(OCIE0A);
    sei(); // Wire needs its own interrupt.
    board::poll();
    cli();
    TIMSK0 |= _BV(OCIE0A);
}
#endif
