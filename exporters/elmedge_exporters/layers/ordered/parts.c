/* ---- The scores of words' parts, as places arrive ---- */

#define PATCH (TAPS * ROOT_CEPSTRA)

struct part {
    float gain, offset;
    int32_t least_gap, most_gap; /* places since the part before it, or 0 if it begins a word */
};

struct parts_layer {
    const FLASH table_int8 *projection, *patterns, *part_beta; /* each [outputs / TILE][inputs][TILE] */
    const FLASH float *knots;
    const FLASH struct part *parts;
    int32_t axes, units, count;
    int32_t places; /* the rows in its ring of scores */
};

/* Writes the scores of the latest `pending` patches, TILE at most, to the ring from its row `oldest` on. */
NOINLINE void score_parts(const FLASH struct parts_layer *layer, ${name}_stream *stream, int pending, float *ring,
    int oldest)
{
    const int axes = (int)layer->axes, units = (int)layer->units, count = (int)layer->count;
    float *const values = stream->scratch, *const projected = values + PATCH * TILE;
    float *const sums = projected + axes * TILE;
    LOOPED(place, TILE, cut_places(stream, place < pending ? pending - 1 - place : 0, values + place));
    for (int axis = 0; axis < axes; axis += TILE) {
        match_patterns(layer->projection + (int32_t)axis * PATCH, values, PATCH, projected + axis * TILE);
    }
    LOOPED(i, (count + TILE - 1) / TILE * TILE * TILE, sums[i] = 0.0f);
    /* The patches are done with, so a block of units at a time takes their room. */
    for (int first = 0; first < units; first += PATCH) {
        const int size = units - first < PATCH ? units - first : PATCH;
        for (int unit = 0; unit < size; unit += TILE) {
            float *hidden = values + unit * TILE;
            const FLASH float *knots = layer->knots + first + unit;
            match_patterns(layer->patterns + (int32_t)(first + unit) * axes, projected, axes, hidden);
            UNROLLED(i, TILE * TILE, { /* twice max(x, 0), with no branch */
                const float raised = hidden[i] + knots[i / TILE];
                hidden[i] = raised + absolute(raised);
            });
        }
        for (int part = 0; part < count; part += TILE) {
            float products[TILE * TILE];
            match_patterns(layer->part_beta + (int32_t)part * units + first * TILE, values, size, products);
            LOOPED(i, TILE * TILE, sums[part * TILE + i] += products[i]);
        }
    }
    for (int place = 0; place < pending; place++) {
        float *row = ring + (int32_t)((oldest + place) % (int)layer->places) * count;
        for (int part = 0; part < count; part++) {
            const float logit = 0.5f * layer->parts[part].gain * sums[part * TILE + place] + layer->parts[part].offset;
            row[part] = 0.5f * (logit - sqrtf(multiply_add(logit, logit, ${float_literal(bend)})));
        }
    }
}
