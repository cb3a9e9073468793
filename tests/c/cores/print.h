// What Arduino's Print gives every serial port.
#pragma once
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define F(text) text
#define constrain(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))

template <class Port> struct Print {
    void print(const char *text) { static_cast<Port *>(this)->write((const uint8_t *)text, strlen(text)); }
    void print(char letter) { formatted("%c", letter); }
    void print(int number) { formatted("%d", number); }
    void print(unsigned long number) { formatted("%lu", number); }
    void print(double number, int digits = 2) { formatted("%.*f", digits, number); }
    void println() { print("\r\n"); }
    template <class... Values> void println(Values... values) { print(values...), println(); }
    template <class... Values> void formatted(const char *format, Values... values)
    {
        char text[64];
        snprintf(text, sizeof text, format, values...);
        print(text);
    }
};
