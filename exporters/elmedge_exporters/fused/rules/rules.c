/* ---- Tables of rules ---- */

#define CELL_WIDTH ${width} /* weights in a cell${": of two classes, only the second needs them" if idle_outputs else ""} */

/* Numbers are compared as their bits, with the sign made that of an integer. The order is the same. */
typedef ${"int32_t" if feature_type == "float" else "int64_t"} key_type;

/* A value that rules compare: a column's number, or its category's rank. */
struct source {
    key_type fill;
    table_int16 column;
    table_int16 first_rank; /* -1 for a number */
};

/* Each table has `depth` picks and cuts, and a row of weights for each of its cells. */
struct rules {
    const FLASH struct source *sources;
    const FLASH ${pick_type} *picks;
    const FLASH key_type *cuts;
    const FLASH weight_type *cells;
    const FLASH score_type *scale, *intercept;
%% if any_ranks
    const FLASH key_type *ranks;
%% endif
    table_int16 n_sources, n_tables, depth;
};

${tables}

static void rules_run(int index, const feature_type *features, const encoded_type *inputs, score_type *outputs)
{
    const FLASH struct rules *member = &rules_members[index];
    const FLASH struct source *source = member->sources;
    const FLASH ${pick_type} *pick = member->picks;
    const FLASH key_type *cut = member->cuts;
    const FLASH weight_type *cells = member->cells;
    const int depth = ${depth or "member->depth"};
    key_type source_keys[${most_sources}], *keys = source_keys;
%% set sum_type = "int32_t" if precision == "int8" else "float"
    ${sum_type} sums[CELL_WIDTH];
    (void)inputs;
    CLEAR(${sum_type}, sums, CELL_WIDTH);
    for (int i = 0; i < member->n_sources; i++, source++) {
        const feature_type x = features[source->column];
        if (is_missing(&x)) {
            keys[i] = source->fill;
%% if any_ranks
        } else if (source->first_rank >= 0) { /* encode has refused any code that is not a category's */
            keys[i] = member->ranks[source->first_rank + (int)x];
%% endif
        } else {
            keys[i] = ${feature_type}_bits(&x) < 0 ? -${feature_type}_magnitude(&x) : ${feature_type}_magnitude(&x);
        }
    }
    IN_REGISTER(keys);
    for (int table = member->n_tables; table; table--, cells += (int32_t)CELL_WIDTH << depth) {
        int cell = 0;
        ${"UNROLLED" if depth else "LOOPED"}(level, depth, {
            cell += cell;
            if (keys[*pick++] > *cut++) {
                cell++;
            }
        });
        const FLASH weight_type *row = cells + (int32_t)CELL_WIDTH * cell;
        UNROLLED(i, CELL_WIDTH, sums[i] += ${"row[i]" if precision == "int8" else "widen(row[i])"});
    }
%% if idle_outputs
    outputs[0] = member->intercept[0];
%% endif
%% set output = "i + 1" if idle_outputs else "i"
    for (int i = 0; i < CELL_WIDTH; i++) {
%% if integer
        outputs[${output}] = multiply_shift(sums[i], member->scale[i], ${cell_factor_bits}) + member->intercept[${output}];
%% else
        outputs[${output}] = (float)sums[i] * member->scale[i] + member->intercept[${output}];
%% endif
    }
}
