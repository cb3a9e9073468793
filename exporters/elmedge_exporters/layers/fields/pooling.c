/* ---- Receptive fields, as frames arrive ---- */

#define CEPSTRA ${cepstra}
#define TILE ${tile} /* places and fields that are taken together, so that each weight is widened once for several */
#define HISTORY_ROW (CEPSTRA + 2) /* a frame's cepstrum, level and weight */
#define HISTORY_ROWS ((int)(sizeof ((${name}_framer *)0)->history / sizeof(float) / HISTORY_ROW))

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

${tables}

NOINLINE void remember_frame(${name}_framer *framer, const struct frame *frame)
{
    float cepstrum[CEPSTRA] = {0.0f};
    /* The even cosines are symmetric about the middle band, and the odd ones antisymmetric. */
    for (int band = 0; band < BANDS / 2; band++) {
        const float low = frame->shape[band], high = frame->shape[BANDS - 1 - band];
        const float sum = low + high + DEPTH, step = low - high;
        UNROLLED
        for (int i = 0; i < CEPSTRA; i++) {
            cepstrum[i] = multiply_add(i % 2 ? step : sum, cepstral_cosines[band * CEPSTRA + i], cepstrum[i]);
        }
    }
    framer->newest_row = (int)((unsigned)(framer->newest_row + 1) % HISTORY_ROWS);
    float *row = framer->history + framer->newest_row * HISTORY_ROW;
    UNROLLED
    for (int i = 0; i < CEPSTRA; i++) {
        row[i] = cepstrum[i];
    }
    row[CEPSTRA] = frame->level;
    row[CEPSTRA + 1] = frame->weight;
}

/* Writes the patch that ended so many frames ago to every TILE-th value. Returns its loudest frame's row. */
NOINLINE const float *cut_patch(const FLASH struct field_layer *layer, const ${name}_framer *framer, int ago, float *values)
{
    const int taps = (int)layer->taps, spacing = (int)layer->spacing;
    const int first = framer->newest_row + HISTORY_ROWS - ago - (taps - 1) * spacing;
    const float *loudest = framer->history + first % HISTORY_ROWS * HISTORY_ROW;
    for (int tap = 0; tap < taps; tap++) {
        const float *row = framer->history + (first + tap * spacing) % HISTORY_ROWS * HISTORY_ROW;
        UNROLLED
        for (int i = 0; i <= CEPSTRA; i++) {
            values[(tap * (CEPSTRA + 1) + i) * TILE] = row[i];
        }
        loudest = row[CEPSTRA] > loudest[CEPSTRA] ? row : loudest;
    }
    for (int tap = 0; tap < taps; tap++) {
        float *level = values + (tap * (CEPSTRA + 1) + CEPSTRA) * TILE;
        *level = ${float_literal(level_gain)} * greater(*level - loudest[CEPSTRA], -DEPTH);
    }
    return loudest;
}

/* The products [fields][places] of TILE patterns and TILE patches. */
NOINLINE void match_patterns(const FLASH table_int8 *pattern, const float *values, int width, float *RESTRICT products)
{
    const float *const end = values + width * TILE;
    float sums[TILE * TILE] = {0.0f};
    do {
        UNROLLED
        for (int field = 0; field < TILE; field++) {
            const float weight = (float)pattern[field];
            UNROLLED
            for (int place = 0; place < TILE; place++) {
                sums[field * TILE + place] = multiply_add(weight, values[place], sums[field * TILE + place]);
            }
        }
        pattern += TILE;
        values += TILE;
    } while (values != end);
    UNROLLED
    for (int i = 0; i < TILE * TILE; i++) {
        products[i] = sums[i];
    }
}

/* Adds the latest `places` patches, TILE at most, to the pool of each window that holds them. */
NOINLINE void pool_patches(const FLASH struct field_layer *layer, const ${name}_framer *framer, int places,
    const struct open_windows *windows, int start, float *values)
{
    const int count = (int)layer->count, width = (int)layer->taps * (CEPSTRA + 1);
    const int open = windows_with(framer, windows, (int)layer->first_age);
    float *const first_pool = pool_of(framer, windows, 0) + start;
    float *const end_of_pools = windows->pools + (int32_t)windows->count * POOL_SIZE;
    float penalties[TILE], half_weights[TILE], level = -1e30f, weight = 0.0f;
    for (int place = 0; place < TILE; place++) { /* Spare places repeat the latest, and have no weight. */
        const float *loudest = cut_patch(layer, framer, place < places ? place : 0, values + place);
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
                UNROLLED
                for (int place = 0; place < TILE; place++) {
                    const float response = gain * products[i * TILE + place] - knot;
                    peak = place ? greater(peak, response + penalties[place]) : response + penalties[place];
                    sum = multiply_add(response + absolute(response), half_weights[place], sum);
                }
            }
            float *pool = first_pool + first + i;
            for (int later = 0; later < open; later++) {
                pool[0] = greater(pool[0], peak);
                pool[count + 1] += sum;
                pool = end_of_pools - pool > POOL_SIZE ? pool + POOL_SIZE : pool - (windows->count - 1L) * POOL_SIZE;
            }
        }
    }
}

/* Whether a layer's pending patches must be pooled now: they fill a tile, or a window ends, or one's first comes next. */
INLINE int must_pool(const ${name}_framer *framer, int pending, int first_age)
{
    return pending >= TILE || (WINDOW_FRAMES - framer->age) % STRIDE_FRAMES == 0
        || (framer->age - first_age + 1) % STRIDE_FRAMES == 0;
}
