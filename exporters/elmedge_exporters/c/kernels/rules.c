/* ---- Tables of rules ---- */

#define MOST_SOURCES ${most_sources}
#define CELL_WIDTH ${width} /* the last so many outputs have weights: of two classes, only the second needs them */
#define DEPTH ${depth}
#define ANY_RANKS ${any_ranks}

typedef ${pick_type} pick_type;
#if WEIGHT_BITS == 8
typedef int32_t cell_sum;
#define cell_weight(weight) (weight)
#else
typedef float cell_sum;
#define cell_weight(weight) widen(weight)
#endif

/* Numbers are compared as their bits, with the sign made that of an integer. The order is the same. */
typedef feature_bits key_type;

/* A value that rules compare: a column's number, or its category's rank. */
struct source {
    key_type fill;
    int16_t column;
    int16_t first_rank; /* -1 for a number */
};

/* Each table has `depth` picks and cuts, and a row of weights for each of its cells. */
struct rules {
    const FLASH struct source *sources;
    const FLASH key_type *ranks;
    const FLASH pick_type *picks;
    const FLASH key_type *cuts;
    const FLASH weight_type *cells;
    const FLASH score_type *scale, *intercept;
    int16_t n_sources, tables, depth;
};

${tables}

/* The front has already refused any code that is not a category's. */
static void rules_run(int index, const feature_type *features, const input_type *inputs, score_type *outputs)
{
    const FLASH struct rules *member = &rules_members[index];
    const FLASH struct source *source = member->sources;
    const FLASH pick_type *pick = member->picks;
    const FLASH key_type *cut = member->cuts;
    const FLASH weight_type *cells = member->cells;
    key_type own_keys[MOST_SOURCES], *keys = own_keys;
    cell_sum sums[CELL_WIDTH];
    int i, table;
    (void)inputs;
    CLEAR(sums, CELL_WIDTH);
    for (i = 0; i < member->n_sources; i++, source++) {
        const feature_type x = features[source->column];
        if (magnitude(x) > INFINITE_BITS) keys[i] = source->fill;
        else if (ANY_RANKS && source->first_rank >= 0) keys[i] = member->ranks[source->first_rank + (int)x];
        else keys[i] = bits_of(x) < 0 ? -magnitude(x) : magnitude(x);
    }
    HOLD(keys);
    for (table = member->tables; table; table--, cells += (int32_t)CELL_WIDTH << DEPTH) {
        const FLASH weight_type *row;
        int cell = 0;
#if ${same_depth} /* whether every member has the same depth */
        UNROLLED
#endif
        for (i = 0; i < DEPTH; i++) {
            cell += cell;
            if (keys[*pick++] > *cut++) cell++;
        }
        row = cells + (int32_t)CELL_WIDTH * cell;
        UNROLLED
        for (i = 0; i < CELL_WIDTH; i++) sums[i] += cell_weight(row[i]);
    }
    for (i = 0; i < OUTPUTS - CELL_WIDTH; i++) outputs[i] = member->intercept[i];
    for (; i < OUTPUTS; i++) {
        const int own = i - (OUTPUTS - CELL_WIDTH);
#if INTEGER
        outputs[i] = scaled(sums[own], member->scale[own], ${factor_bits}) + member->intercept[i];
#else
        outputs[i] = (float)sums[own] * member->scale[own] + member->intercept[i];
#endif
    }
}
