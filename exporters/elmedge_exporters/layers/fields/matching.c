#define TILE ${tile} /* places and fields that are taken together, so that each weight is widened once for several */

/* The products [fields][places] of TILE patterns and TILE patches. */
NOINLINE void match_patterns(const FLASH table_int8 *pattern, const float *values, int width, float *RESTRICT products)
{
    const float *const end = values + width * TILE;
    float sums[TILE * TILE];
    CLEAR(float, sums, TILE * TILE);
    do {
        IN_REGISTER(pattern);
        IN_REGISTER(values);
        UNROLLED(field, TILE, {
            const float weight = (float)pattern[field];
            UNROLLED(place, TILE, {
                sums[field * TILE + place] = multiply_add(weight, values[place], sums[field * TILE + place]);
            });
        });
        pattern += TILE;
        values += TILE;
    } while (values != end);
    UNROLLED(i, TILE * TILE, products[i] = sums[i]);
}
