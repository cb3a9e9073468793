// Arduino's serial port and clock on this computer: the port is standard input and output.
// Of every DROP bytes in either direction, one is lost.
#pragma once
#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "print.h"

inline unsigned long micros()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ul + now.tv_nsec / 1000;
}

inline struct PipedSerial : Print<PipedSerial> {
    int timeout = 1000;
    long passed = 0, drop = getenv("DROP") ? atol(getenv("DROP")) : 1L << 30;
    bool waits(int ms) { pollfd input = {0, POLLIN, 0}; return poll(&input, 1, ms) > 0; }
    void begin(long) {}
    void setTimeout(int ms) { timeout = ms; }
    int available() { return waits(50); }
    int read() { char byte; return readBytes(&byte, 1) ? (uint8_t)byte : -1; }
    size_t readBytes(char *bytes, size_t size)
    {
        size_t count = 0;
        while (count < size && waits(timeout)) {
            if (::read(0, bytes + count, 1) != 1) exit(0);
            count += ++passed % drop != 0;
        }
        return count;
    }
    void write(const uint8_t *bytes, size_t size)
    {
        for (size_t i = 0; i < size; i++) if (++passed % drop) putchar(bytes[i]);
        fflush(stdout);
    }
} Serial;

void setup();
void loop();
int main()
{
    for (setup();;) loop();
}
