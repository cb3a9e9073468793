/* ---- Receptive fields, as frames arrive ---- */

struct field {
    float gain, knot;
};

/* Its pool has each field's peak and then the patches' level; then each field's sum, and the patches' weight. */
struct field_layer {
    const FLASH table_int8 *patterns; /* [count / TILE][a patch's values][TILE] */
    const FLASH struct field *fields;
    int32_t count, taps, spacing;
    int32_t first_age; /* the frames that a window has had when its first patch is complete */
};

/* Adds the latest `places` patches, TILE at most, to the pool of each window that holds them. */
NOINLINE void pool_patches(const FLASH struct field_layer *layer, ${name}_stream *stream, int places, int start)
{
    const int count = (int)layer->count, width = (int)layer->taps * (CEPSTRA + 1);
    const int open = windows_with(stream, (int)layer->first_age);
    float *const first_pool = pool_of(stream, 0) + start, *const values = stream->scratch;
    float *const end_of_pools = stream->pools + (int32_t)OPEN_WINDOWS * POOL_SIZE;
    float penalties[TILE], half_weights[TILE], level = -1e30f, weight = 0.0f;
    for (int place = 0; place < TILE; place++) { /* Spare places repeat the latest, and have no weight. */
        const float *loudest = cut_patch(stream, (int)layer->taps, (int)layer->spacing, place < places ? place : 0, values + place);
        penalties[place] = ${float_literal(quiet_penalty)} * loudest[CEPSTRA];
        half_weights[place] = place < places ? 0.5f * loudest[CEPSTRA + 1] : 0.0f;
        level = greater(level, penalties[place]);
        weight += 2.0f * half_weights[place];
    }
    for (int first = 0; first <= count; first += TILE) {
        const int size = first < count ? TILE : 1;
        float products[TILE * TILE];
        if (first < count) {
            match_patterns(layer->patterns + (int32_t)first * width, values, width, products);
        }
        for (int i = 0; i < size; i++) {
            float peak = level, sum = weight;
            if (first < count) {
                const float gain = layer->fields[first + i].gain, knot = layer->fields[first + i].knot;
                sum = 0.0f;
                UNROLLED(place, TILE, {
                    const float response = gain * products[i * TILE + place] - knot;
                    peak = place ? greater(peak, response + penalties[place]) : response + penalties[place];
                    sum = multiply_add(response + absolute(response), half_weights[place], sum);
                });
            }
            float *pool = first_pool + first + i;
            for (int later = 0; later < open; later++) {
                pool[0] = greater(pool[0], peak);
                pool[count + 1] += sum;
                pool = end_of_pools - pool > POOL_SIZE ? pool + POOL_SIZE : pool - (OPEN_WINDOWS - 1L) * POOL_SIZE;
            }
        }
    }
}

/* Whether a layer's pending patches must be pooled now: they fill a tile, or a window ends, or one's first comes next. */
INLINE int must_pool(const ${name}_stream *stream, int pending, int first_age)
{
    return pending >= TILE || (WINDOW_FRAMES - stream->age) % STRIDE_FRAMES == 0
        || (stream->age - first_age + 1) % STRIDE_FRAMES == 0;
}
