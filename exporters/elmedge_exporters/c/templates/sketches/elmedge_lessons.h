// Keeps the lessons through a reset. There are two copies, and the older is the one written over, so a power cut loses
// at most the lesson that was being saved. Another model's lessons are passed over.

#pragma once
#include <${name}.h>

// The number comes last, so that it is written only once the state is whole.
static struct {
    ${name}_state state;
    uint32_t number, inverted_number;
} lessons;

#if defined(ARDUINO_ARCH_MBED)
#include <mbed.h>

// The copies take the last sectors of the flash.
static bool transfer_copy(int copy, bool writing)
{
    mbed::FlashIAP flash;
    if (flash.init() != 0) {
        return false;
    }
    const uint32_t end = flash.get_flash_start() + flash.get_flash_size(), sector = flash.get_sector_size(end - 1);
    const uint32_t room = (sizeof lessons + sector - 1) / sector * sector, address = end - (copy + 1) * room;
    const bool done = writing ? flash.erase(address, room) == 0 && flash.program(&lessons, address, sizeof lessons) == 0
                              : flash.read(&lessons, address, sizeof lessons) == 0;
    flash.deinit();
    return done;
}
#elif defined(ARDUINO_ARCH_ESP32)
#include <Preferences.h>

static bool transfer_copy(int copy, bool writing)
{
    Preferences store;
    const char *key = copy ? "lessons1" : "lessons0";
    if (!store.begin("elmedge", !writing)) {
        return false;
    }
    const size_t size = writing ? store.putBytes(key, &lessons, sizeof lessons) : store.getBytes(key, &lessons, sizeof lessons);
    store.end();
    return size == sizeof lessons;
}
#elif defined(__AVR__)
#include <avr/eeprom.h>

static bool transfer_copy(int copy, bool writing)
{
    uint8_t *const kept = (uint8_t *)(copy * sizeof lessons), *const bytes = (uint8_t *)&lessons;
    const bool fits = 2 * sizeof lessons <= E2END + 1;
    for (size_t i = 0; fits && i < sizeof lessons; i++) { // eeprom_update_block would write the last byte first.
        writing ? eeprom_update_byte(kept + i, bytes[i]) : (void)(bytes[i] = eeprom_read_byte(kept + i));
    }
    return fits;
}
#else
// On another board, read or write the bytes of `lessons` here, in one of two places. Return whether that was done.
static bool transfer_copy(int, bool)
{
    return false;
}
#endif

// Returns the copy's number, or 0 if it is not whole.
static uint32_t load_copy(int copy)
{
    const bool is_whole = transfer_copy(copy, false) && lessons.number == ~lessons.inverted_number
        && ${name}_lessons(&lessons.state, 0) >= 0;
    return is_whole ? lessons.number : 0;
}

static void load_lessons()
{
    const uint32_t first = load_copy(0), second = load_copy(1);
    if (!load_copy(second > first)) {
        ${name}_init(&lessons.state);
        lessons.number = 0;
    }
}

// After a failure the number stays, so that the next try spares the good copy too.
static bool save_lessons()
{
    lessons.inverted_number = ~++lessons.number;
    const bool saved = transfer_copy(lessons.number % 2, true);
    lessons.number -= !saved;
    return saved;
}
