// Answers the samples that a computer sends, so that the model can be checked and timed on this board:
//
//     elmedge verify MODEL.elm DATA --board PORT
//
// Each request gets one reply. A request that comes again, since its reply was lost, gets the same reply again.

#include <${name}.h>
#include "elmedge_crc.h"

%% set sent_type = "int16_t" if takes_blocks else sample_type
%% set stream = "listener.stream" if listens else "stream"
%% set features = "&" + stream if takes_blocks else stream + ".ring" if window else "request.samples"
const size_t VALUES = ${NAME}_N_${"CHANNELS" if window else "FEATURES"}; // in one sample
#ifdef __AVR__
const size_t ROOM = 1 + 32 / sizeof(${sent_type}[VALUES]); // the samples in one request
#else
const size_t ROOM = 1 + 192 / sizeof(${sent_type}[VALUES]); // An ESP32 holds 256 bytes, and drops any more.
#endif
const size_t PAINTED_BYTES = ${deepest_stack} + 512;
const uint8_t PAINT = 0xa5;

// Both are little-endian, and are sent after "ELMR". The CRC is of all that follows it.
static struct {
    uint16_t crc, number, kind, count;
    ${sent_type} samples[ROOM * VALUES];
} request;

static struct {
    uint16_t crc, number, size, room;
    char form[4]; // the weights' bits, the arithmetic, the input's bytes, and this protocol's version
    uint32_t weights_id;
    int32_t status, event;
    uint32_t microseconds;
    uint16_t stack, painted;
    ${result_type} results[${outputs}];
} reply = {0, 0, sizeof reply, ROOM, {${weight_bits}, '${"i" if integer else "f"}', sizeof(${sample_type}), 1}, 0, 0, 0, 0, 0, 0, {0}};

%% if listens
static ${name}_listener listener;
%% elif window
static ${name}_stream stream;
%% endif
static uintptr_t paint_start, paint_end;

// Fills the stack below the caller with a pattern, of which the model then leaves only what it did not need.
__attribute__((noinline)) static void paint_stack()
{
    size_t size = PAINTED_BYTES;
#ifdef __AVR__
    extern char __heap_start;
    size = min(size, SP - (size_t)&__heap_start - 48);
#endif
    volatile uint8_t *bytes = (volatile uint8_t *)__builtin_alloca(size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = PAINT;
    }
    paint_start = (uintptr_t)bytes;
    paint_end = paint_start + size;
}

// Only what firmware would run is timed.
static void take_samples()
{
    const unsigned long began = micros();
%% if takes_blocks
    int due;
    ${name}_add_block(&${stream}, request.samples, request.count, &due);
%% elif window
    int due = 0;
    for (size_t i = 0; i < request.count; i++) {
        due = ${name}_add_sample(&${stream}, request.samples + i * VALUES);
    }
%% else
    const int due = 1;
%% endif
%% if listens
    reply.event = due ? ${name}_listen${"_window(&listener" if window else "(&listener, request.samples"}, 0) : -100;
    reply.microseconds = micros() - began;
%% endif
    reply.status = due ? ${name}_predict(${features}, reply.results) : -100;
%% if not listens
    reply.microseconds = micros() - began;
%% endif
}

static void carry_out_request()
{
    paint_stack();
    if (request.kind == 'S') {
        take_samples();
    } else if (request.kind == 'T') {
        reply.status = ${name}_self_test(${features if takes_blocks else ""});
%% if listens
    } else if (request.kind == 'R') {
        ${name}_listener_restart(&listener);
    } else {
        ${name}_listener_init(&listener);
%% elif window
    } else {
        ${name}_stream_init(&stream);
%% endif
    }
    uintptr_t deepest = paint_start;
    while (deepest < paint_end && *(volatile uint8_t *)deepest == PAINT) {
        deepest++;
    }
    reply.stack = paint_end - deepest;
    reply.painted = paint_end - paint_start;
    reply.number = request.number;
    reply.weights_id = ${name}_weights_id();
    reply.crc = crc_of(&reply.number, sizeof reply - 2);
}

void setup()
{
    Serial.begin(115200);
    Serial.setTimeout(100);
}

void loop()
{
    static uint32_t latest; // the last four bytes
    if (Serial.available() <= 0 || (latest = latest << 8 | Serial.read()) != 0x454c4d52ul) {
        return;
    }
    if (Serial.readBytes((char *)&request, 8) != 8 || request.count > ROOM) {
        return;
    }
    const size_t size = request.count * sizeof(${sent_type}[VALUES]);
    if (Serial.readBytes((char *)request.samples, size) != size || request.crc != crc_of(&request.number, 6 + size)) {
        return;
    }
    if (request.kind == 'H' || request.number != reply.number) {
        carry_out_request();
    }
    Serial.print(F("ELMR"));
    Serial.write((const uint8_t *)&reply, sizeof reply);
}
