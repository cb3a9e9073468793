/* ---- Each word's best path through its parts ---- */

/* `best` has room for a window's places: the best sum so far of a path that ends at each. */
NOINLINE void run_paths(const FLASH struct parts_layer *layer, const float *ring, int oldest, float *best,
    struct consumer *consumer)
{
    const int count = (int)layer->count, places = (int)layer->places;
    for (int part = 0, first = 0, word = 0; part < count; part++) {
        const int least = (int)layer->parts[part].least_gap, most = (int)layer->parts[part].most_gap;
        float top = ${float_literal(no_path)};
        for (int place = places - 1; place >= 0; place--) {
            float before = least ? ${float_literal(no_path)} : 0.0f;
            for (int gap = least; least && gap <= most && gap <= place; gap++) {
                before = greater(before, best[place - gap]);
            }
            best[place] = before + ring[(int32_t)((oldest + place) % places) * count + part];
            top = greater(top, best[place]);
        }
        if (part + 1 == count || !layer->parts[part + 1].least_gap) {
            const float node = top / (float)(part + 1 - first);
            consume(consumer, word++, &node, 1);
            first = part + 1;
        }
    }
}
