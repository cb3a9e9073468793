/* ---- A CRC-32 of every table above, for the self-test ---- */

APART uint32_t add_bits(uint32_t sum, uint32_t value, int bits)
{
    for (sum ^= value; bits > 0; bits--) sum = (sum >> 1) ^ (sum & 1u ? (uint32_t)0xedb88320ul : 0u);
    return sum;
}

#define add_integer(sum, value) add_bits(sum, value, 32)
#define add_long(sum, value) add_integer(add_integer(sum, (uint32_t)(value)), (uint32_t)((value) >> 32))

/* NaN counts as 0, since compilers spell it in different bits. */
#if ${has_floats}
APART uint32_t add_float(uint32_t sum, float value)
{
    union { float value; uint32_t bits; } number;
    number.value = value;
    return add_integer(sum, isnan(value) ? 0u : number.bits);
}
#endif

#if ${has_doubles}
APART uint32_t add_double(uint32_t sum, double value)
{
    union { double value; uint64_t bits; } number;
    number.value = isnan(value) ? (double)0 : value;
    return add_long(sum, number.bits);
}
#endif

static int tables_are_sound(void)
{
    uint32_t sum = (uint32_t)0xfffffffful, i, j = 0;
    (void)j;
    ${statements}
    return sum == ${expected};
}
