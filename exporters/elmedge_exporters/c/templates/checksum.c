/* ---- A CRC-32 of every table, for the self-test ----
 *
 * Values are added and not memory, since byte order, padding and sizes differ between processors. They are read
 * through volatile pointers, or the compiler would work the sum out and never look at the flash. */

NOINLINE uint32_t add_bits(uint32_t sum, uint32_t value, int bits)
{
    for (; bits > 0; bits--, value >>= 1) {
        sum = (sum >> 1) ^ ((sum ^ value) & 1u ? (uint32_t)0xedb88320ul : 0u);
    }
    return sum;
}
%% for kind, type, bits in number_types

NOINLINE uint32_t add_${kind}(uint32_t sum, const FLASH ${type} *table, int32_t count)
{
    const FLASH ${type} *volatile values = table;
    for (int32_t i = 0; i < count; i++) {
        const ${type} value = values[i];
%% set integer_value = "%s_bits(&value)" % type if kind.startswith("float") else "value"
%% if bits == 64
        sum = add_bits(sum, (uint32_t)${integer_value}, 32);
        sum = add_bits(sum, (uint32_t)((uint64_t)${integer_value} >> 32), 32);
%% else
        sum = add_bits(sum, (uint32_t)${integer_value}, ${bits});
%% endif
    }
    return sum;
}
%% endfor

NOINLINE uint32_t add_text(uint32_t sum, const char *text)
{
    const volatile char *letter = text;
    do {
        sum = add_bits(sum, (uint8_t)*letter, 8);
    } while (*letter++);
    return sum;
}
