// Stands for Arduino's mbed core on a Nano 33 BLE Sense, or its esp32 core on a XIAO ESP32S3 Sense, with their drivers'
// deadlines and failures as their sources have them. Time is simulated, and the environment sets the scene:
//
//   SECONDS, OPENS      how long it runs, and when a computer opens the port
//   ANSWER_MS           how long an answer takes. The self-test takes ten times as long
//   STALL_AT, STALL_MS  once, nothing at all runs for so long
//   REVISION            of the Nano's IMU: 1, 2, or 0 for none
//   PRESSES             the button is held for the last half second of each of the first so many two seconds
//   WRITTEN             the power is cut once so many bytes of flash have been written
//
// signal.bin has the sensor's samples, which then repeat. flash.bin outlasts a run.
#pragma once
#include <assert.h>
#include <stdlib.h>
#include <ucontext.h>
#include <vector>

#include "print.h"

#define BUTTON 0 // as on several boards
enum { LOW, HIGH, INPUT_PULLUP, A0 };

namespace mock {
inline double setting(const char *name, double otherwise = 0) { return getenv(name) ? atof(getenv(name)) : otherwise; }

template <class T> std::vector<T> load(const char *name)
{
    std::vector<T> values;
    if (FILE *file = fopen(name, "rb")) {
        for (T value; fread(&value, sizeof value, 1, file) == 1;) values.push_back(value);
        fclose(file);
    }
    return values;
}

inline uint64_t now = 1, wakes;
inline bool has_thread, in_thread, in_interrupt;
inline ucontext_t thread, main_thread;
inline void (*interrupt)();

// Lets time pass in loop(), which interrupts and the thread of higher priority may cut into.
inline void pass(uint64_t microseconds)
{
    static bool has_stalled;
    static const double end = 1e6 * setting("SECONDS"), stall = 1e6 * setting("STALL_AT", 1e9);
    assert(!in_interrupt);
    for (uint64_t done = 0; done < microseconds; done += 50) {
        now += 50;
        if (now > end) exit(0);
        if (now > stall && !has_stalled) has_stalled = true, now += 1000 * setting("STALL_MS");
        if (interrupt) in_interrupt = true, interrupt(), in_interrupt = false;
        if (has_thread && !in_thread && now >= wakes) in_thread = true, swapcontext(&main_thread, &thread);
    }
}

inline void sleep(uint64_t microseconds)
{
    if (!in_thread) return pass(microseconds);
    wakes = now + microseconds, in_thread = false;
    swapcontext(&thread, &main_thread);
}

inline void start_thread(void (*function)(void *))
{
    static char stack[1 << 16];
    static void (*started)(void *) = function;
    getcontext(&thread);
    thread.uc_stack.ss_sp = stack, thread.uc_stack.ss_size = sizeof stack;
    makecontext(&thread, [] { started(0); }, 0);
    has_thread = true;
}

inline int16_t sound(uint64_t place)
{
    static const std::vector<int16_t> samples = load<int16_t>("signal.bin");
    return samples[place % samples.size()];
}

struct Flash {
    std::vector<uint8_t> bytes = load<uint8_t>("flash.bin");
    double allowed = setting("WRITTEN", 1e18);
    Flash() { bytes.resize(1 << 16, 0xff); }
    ~Flash() { FILE *file = fopen("flash.bin", "wb"); fwrite(bytes.data(), 1, bytes.size(), file), fclose(file); }
    void program(size_t address, const void *given, size_t size)
    {
        for (size_t i = 0; i < size; i++) {
            if (allowed-- <= 0) exit(0);
            bytes[address + i] &= ((const uint8_t *)given)[i];
        }
    }
    void erase(size_t address, size_t size) { memset(&bytes[address], 0xff, size), now += 85000; } // The CPU halts.
};
inline Flash flash;
} // namespace mock

inline unsigned long micros() { return mock::now; }
inline unsigned long millis() { return mock::now / 1000; }
inline void delay(unsigned long ms) { mock::sleep(1000 * ms); }
inline void pinMode(int, int) {}
inline int digitalRead(int) { return millis() < 2000 * mock::setting("PRESSES") && millis() % 2000 >= 1500 ? LOW : HIGH; }
inline int analogRead(int) { return millis() % 1024; }

// Native USB, which drops what is written while no computer has the port open.
struct UsbSerial : Print<UsbSerial> {
    bool is_open() { return mock::now >= 1e6 * mock::setting("OPENS"); }
    void begin(long) {}
    operator bool() { return delay(1), is_open(); }
    void write(const uint8_t *bytes, size_t size) { if (is_open()) fwrite(bytes, 1, size, stdout); }
};
inline UsbSerial Serial;

#ifdef ARDUINO_ARCH_MBED
enum { osOK, osPriorityHigh };
namespace mbed {
inline auto callback(void (*function)(void *), void *) { return function; }

struct FlashIAP {
    int init() { return 0; }
    int deinit() { return 0; }
    uint32_t get_flash_start() { return 0; }
    uint32_t get_flash_size() { return mock::flash.bytes.size(); }
    uint32_t get_sector_size(uint32_t) { return 4096; }
    int read(void *to, uint32_t at, uint32_t size) { return memcpy(to, &mock::flash.bytes[at], size), 0; }
    int erase(uint32_t at, uint32_t size) { return at % 4096 || size % 4096 ? -1 : (mock::flash.erase(at, size), 0); }
    int program(const void *from, uint32_t at, uint32_t size) { return at % 4 ? -1 : (mock::flash.program(at, from, size), 0); }
};
} // namespace mbed
namespace rtos {
struct Thread {
    Thread(int, int) {}
    int start(void (*function)(void *)) { return mock::start_thread(function), osOK; }
};
} // namespace rtos

// It counts bytes, takes two rates, and stops for good if a block is unread when the next is due.
inline struct PDMClass {
    void (*on_receive)() = 0;
    uint64_t began = 0, blocks = 0, next = 0, unread = 0;
    void onReceive(void (*function)()) { on_receive = function; }
    int begin(int channels, int rate);
    int read(void *buffer, size_t size)
    {
        size = size < unread ? size : unread;
        for (size_t i = 0; i < size / 2; i++) ((int16_t *)buffer)[i] = mock::sound(next++);
        return unread -= size, size;
    }
} PDM;

inline int PDMClass::begin(int channels, int rate)
{
    if (channels != 1 || (rate != 16000 && rate != 41667)) return 0;
    began = mock::now;
    mock::interrupt = [] {
        const uint64_t blocks = (mock::now - PDM.began) / 16000;
        if (blocks == PDM.blocks) return;
        if (PDM.unread) return (void)(mock::interrupt = 0);
        PDM.blocks = blocks, PDM.next = 256 * (blocks - 1), PDM.unread = 512;
        if (PDM.on_receive) PDM.on_receive();
    };
    return 1;
}

// It takes a mutex, so no interrupt may use it. A second end() would free its memory twice.
inline struct TwoWire {
    int address = 0, transfer_us = 0;
    bool has_ended = false;
    void begin() { assert(!has_ended), transfer_us = 900; }
    void setClock(long hertz) { transfer_us = 9e7 / hertz; }
    void beginTransmission(int to) { address = to; }
    int endTransmission() { return address == 0x6b && mock::setting("REVISION") == 1 ? 0 : 2; }
} Wire1;

// It holds only its latest sample. signal.bin has six floats for each millisecond.
template <int REVISION, int RATE> struct Imu {
    uint64_t taken = 0;
    uint64_t latest() { return mock::now * RATE / 1000000; }
    int begin() { return Wire1.begin(), Wire1.has_ended = mock::setting("REVISION") != REVISION, !Wire1.has_ended; }
    int accelerationAvailable() { return mock::pass(Wire1.transfer_us / 2), latest() > taken; }
    int readAcceleration(float &x, float &y, float &z) { return taken = latest(), read(0, x, y, z); }
    int readGyroscope(float &x, float &y, float &z) { return read(3, x, y, z); }
    int read(int first, float &x, float &y, float &z)
    {
        static const std::vector<float> axes = mock::load<float>("signal.bin");
        const float *row = &axes[(taken * 1000 + RATE / 2) / RATE * 6 % axes.size() + first];
        return mock::pass(Wire1.transfer_us), x = row[0], y = row[1], z = row[2], 1;
    }
};
typedef Imu<1, 119> LSM9DS1Class;
inline LSM9DS1Class IMU_LSM9DS1;
inline Imu<2, 100> IMU_BMI270_BMM150;
#endif

#ifdef ARDUINO_ARCH_ESP32
enum { pdPASS = 1, I2S_MODE_PDM_RX, I2S_DATA_BIT_WIDTH_16BIT, I2S_SLOT_MODE_MONO };
inline int xTaskCreate(void (*function)(void *), const char *, int, void *, int, void *) { return mock::start_thread(function), pdPASS; }

// Six DMA buffers of 240 samples, of which the oldest is dropped without a word. A read waits until it has all.
struct I2SClass {
    bool has_pins = false;
    uint64_t began = 0, next = 0;
    void setPinsPdmRx(int clock, int data) { has_pins = clock == 42 && data == 41; }
    bool begin(int mode, int rate, int, int) { return began = mock::now, has_pins && mode == I2S_MODE_PDM_RX && rate == 16000; }
    uint64_t filled() { return (mock::now - began) / 15000 * 240; }
    size_t readBytes(char *buffer, size_t size)
    {
        next = filled() > next + 5 * 240 ? filled() - 5 * 240 : next;
        while (filled() < next + size / 2) mock::sleep(500);
        for (size_t i = 0; i < size / 2; i++) ((int16_t *)buffer)[i] = mock::sound(next++);
        return size;
    }
};

// Keys have at most 15 letters, and a name that was never written cannot be opened to read.
struct Preferences {
    bool read_only;
    bool begin(const char *name, bool only_reads)
    {
        read_only = only_reads;
        return strlen(name) <= 15 && (!read_only ? (mock::flash.bytes[0] = 0, true) : mock::flash.bytes[0] == 0);
    }
    void end() {}
    size_t place(const char *key) { return assert(strlen(key) <= 15), 16384 * (1 + key[strlen(key) - 1] % 2); }
    size_t putBytes(const char *key, const void *from, size_t size)
    {
        return read_only ? 0 : (mock::flash.erase(place(key), size), mock::flash.program(place(key), from, size), size);
    }
    size_t getBytes(const char *key, void *to, size_t size) { return memcpy(to, &mock::flash.bytes[place(key)], size), size; }
};
#endif

void setup();
void loop();
int main()
{
    for (setup();; mock::pass(50)) loop();
}
