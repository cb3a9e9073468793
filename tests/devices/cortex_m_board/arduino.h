// Arduino's serial port and clock on the emulated MPS2 board, where a microsecond is a thousand instructions.
#pragma once
#include <stdlib.h>

#include "../../c/cores/print.h"

#define UART ((volatile uint32_t *)0x40004000)  // data, state, control, interrupts, divider
#define TIMER ((volatile uint32_t *)0x40000000) // control, value, reload; at 25 MHz

inline unsigned long micros() { return ~TIMER[1] / 25; }

inline struct Uart : Print<Uart> {
    // Reading the data once makes the emulator look for bytes that came earlier.
    void begin(long) { UART[4] = 16, UART[2] = 3, UART[3] = UART[0] & 0, TIMER[2] = TIMER[1] = ~0u, TIMER[0] = 1; }
    void setTimeout(int) {}
    int available() { return UART[1] & 2; }
    int read() { while (!available()) {} return UART[0] & 0xff; }
    size_t readBytes(char *bytes, size_t size) { for (size_t i = 0; i < size; i++) bytes[i] = read(); return size; }
    void write(const uint8_t *bytes, size_t size) { for (size_t i = 0; i < size; UART[0] = bytes[i++]) while (UART[1] & 1) {} }
} Serial;

extern "C" void _start();
extern uint32_t stack_top;
static void reset() { *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20, _start(); } // It turns the FPU on.
static void fault() { _Exit(3); }
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])();
} vectors = {&stack_top, {reset, fault, fault}};

void setup();
void loop();
int main()
{
    for (setup();;) loop();
}
