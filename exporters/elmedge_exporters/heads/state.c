/* ---- The caller's state ---- */

#define STAMP ${stamp}
#define STATE_NUMBERS ${numbers}

${tables}

/* A CRC-32, a byte at a time, since every call checks the whole state. */
NOINLINE uint32_t state_checksum(const ${name}_state *state)
{
    uint32_t sum = STAMP;
    for (int32_t i = 0; i < STATE_NUMBERS; i++) {
        sum ^= (uint32_t)float_bits(&state->numbers[i]);
        UNROLLED(byte, 4, sum = (sum >> 8) ^ crc_steps[sum & 0xffu]);
    }
%% if name_bytes
    for (int i = 0; i < ${name_bytes}; i++) {
        sum = (sum >> 8) ^ crc_steps[(sum ^ state->names[i]) & 0xffu];
    }
%% endif
    return sum;
}

static int check_state(const ${name}_state *state)
{
    if (!state) {
        return ${NAME}_ERROR_NULL;
    }
    return state->stamp == STAMP && state->checksum == state_checksum(state) ? 0 : ${NAME}_ERROR_STATE;
}
