/* ---- Tables of rules ---- */

#define MOST_SOURCES ${most_sources}
#define CELL_WIDTH ${width} /* the last so many outputs have weights: of two classes, only the second needs them */
#define DEPTH ${depth}

typedef ${pick_type} pick_type;
#if WEIGHT_BITS == 8
typedef int32_t cell_sum;
#define cell_weight(weight) (weight)
#else
typedef float cell_sum;
#define cell_weight(weight) widen(weight)
#endif

/* A value that rules compare: a column's number, or its category's rank. */
struct source {
    feature_type fill;
    int16_t column;
    int16_t first_rank; /* -1 for a number */
};

/* Each table has `depth` picks and cuts, and a row of weights for each of its cells. */
struct rules {
    const struct source *sources;
    const float *ranks;
    const pick_type *picks;
    const feature_type *cuts;
    const weight_type *cells;
    const float *scale;
    const float *intercept;
    int16_t n_sources, tables, depth;
};

${tables}

/* The front has already refused any code that is not a category's. */
static void rules_run(int index, const feature_type *features, const float *inputs, float *outputs)
{
    const struct rules *member = &rules_members[index];
    const pick_type *pick = member->picks;
    const feature_type *cut = member->cuts;
    const weight_type *cells = member->cells;
    feature_type values[MOST_SOURCES];
    cell_sum sums[CELL_WIDTH];
    int i, table;
    (void)inputs;
    for (i = 0; i < member->n_sources; i++) {
        const struct source *source = &member->sources[i];
        const feature_type x = features[source->column];
        if (isnan(x)) values[i] = source->fill;
        else values[i] = source->first_rank < 0 ? x : (feature_type)member->ranks[source->first_rank + (int)x];
    }
    for (i = 0; i < CELL_WIDTH; i++) sums[i] = 0;
    for (table = 0; table < member->tables; table++, cells += (int32_t)CELL_WIDTH << DEPTH) {
        const weight_type *row;
        int cell = 0;
        UNROLLED
        for (i = 0; i < DEPTH; i++) cell += cell + (values[*pick++] > *cut++);
        row = cells + (int32_t)CELL_WIDTH * cell;
        UNROLLED
        for (i = 0; i < CELL_WIDTH; i++) sums[i] += cell_weight(row[i]);
    }
    for (i = 0; i < OUTPUTS; i++) outputs[i] = member->intercept[i];
    for (i = 0; i < CELL_WIDTH; i++) outputs[OUTPUTS - CELL_WIDTH + i] += (float)sums[i] * member->scale[i];
}
