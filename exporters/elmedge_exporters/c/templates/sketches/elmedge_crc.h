#pragma once
#include <stddef.h>
#include <stdint.h>

// CRC-16/CCITT-FALSE.
static inline uint16_t crc_of(const void *bytes, size_t count)
{
    uint16_t crc = 0xffff;
    for (const uint8_t *byte = (const uint8_t *)bytes; count; count--) {
        uint8_t mixed = crc >> 8 ^ *byte++;
        mixed ^= mixed >> 4;
        crc = crc << 8 ^ (uint16_t)mixed << 12 ^ (uint16_t)mixed << 5 ^ mixed;
    }
    return crc;
}
