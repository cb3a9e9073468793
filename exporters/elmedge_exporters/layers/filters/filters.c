/* Filters that read the same mix of channels${", with the same dilation" if row < length else ""}. Channels count from 1.
 * The first is added, and the others are negative to subtract, and 0 for none. */
struct filter_group {
    table_int16 count;
    table_int8 channels[${mixed}];
};

/* Writes the mix for `count` samples from `first` on. `held` has each channel's for read_samples. */
NOINLINE void read_mix(const struct window *window, const FLASH struct filter_group *group, int first, int count,
    const score_type *held, score_type *mix)
{
    read_samples(window, group->channels[0] - 1, first, count, held[0], mix);
%% if mixed > 1
    for (int i = 1; i < ${mixed} && group->channels[i]; i++) {
        const int channel = group->channels[i];
        const score_type sign = (score_type)(channel < 0 ? -1 : 1);
        score_type inputs[${chunk}], last = held[i];
        for (int done = 0; done < count; done += ${chunk}) {
            const int size = count - done < ${chunk} ? count - done : ${chunk};
            last = read_samples(window, (channel < 0 ? -channel : channel) - 1, first + done, size, last, inputs);
            for (int t = 0; t < size; t++) {
                mix[done + t] = multiply_add(sign, inputs[t], mix[done + t]);
            }
        }
    }
%% endif
}

%% if row < length
/* The window is too long to hold a whole mix, so a group of filters runs on one piece of it at a time. */
#define MIX_ROOM ${row}

struct piece {
    score_type padded[FILTER_BLOCK + MIX_ROOM + FILTER_BLOCK], held[${mixed}];
    int length, known; /* `held` has the inputs for sample `known` */
    struct pool pools[${largest_group}];
};

static void rewind_piece(struct piece *piece)
{
    CLEAR(score_type, piece->held, ${mixed});
    piece->known = 0;
}

/* Appends samples that begin no earlier than those before. */
NOINLINE void extend_piece(const struct window *window, const FLASH struct filter_group *group, int first, int count,
    struct piece *piece)
{
%% if has_gaps
    for (int i = 0; i < ${mixed} && group->channels[i]; i++) {
        const int channel = group->channels[i] < 0 ? -group->channels[i] : group->channels[i];
        piece->held[i] = input_at(window, channel - 1, first, piece->known, piece->held[i]);
    }
    piece->known = first;
%% endif
    read_mix(window, group, first, count, piece->held, piece->padded + FILTER_BLOCK + piece->length);
    piece->length += count;
}

/* Pools the responses for the piece's places from `first` up to `end`, and empties it. */
NOINLINE void pool_piece(const FLASH struct filter *filters, int count, int dilation, int first, int end,
    struct piece *piece)
{
    score_type *mix = piece->padded + FILTER_BLOCK;
    const int length = piece->length;
    CLEAR(score_type, mix + length, FILTER_BLOCK);
    for (int filter = 0; filter < count; filter++) {
        for (int t = first; t < end; t += FILTER_BLOCK) {
            add_block(&filters[filter], mix, length, dilation, t, end - t, &piece->pools[filter]);
        }
    }
    piece->length = 0;
}

NOINLINE void run_filters(const struct window *window, const FLASH struct filter_group *group, int groups,
    const FLASH struct filter *filters, struct consumer *consumer)
{
    struct piece piece;
    CLEAR(score_type, piece.padded, FILTER_BLOCK);
    piece.length = 0;
    for (; groups > 0; groups--, filters += group->count, group++) {
        const int dilation = filters->dilation, reach = FILTER_TAPS / 2 * dilation;
        for (int filter = 0; filter < group->count; filter++) {
            start_pool(&piece.pools[filter]);
        }
        if (reach <= MIX_ROOM / 4) {
            /* A piece is a stretch of the window, with as much on each side as the taps reach. */
            const int span = (MIX_ROOM - 2 * reach) / FILTER_BLOCK * FILTER_BLOCK;
            rewind_piece(&piece);
            for (int first = 0; first < LENGTH; first += span) {
                const int start = first > reach ? first - reach : 0, end = first + span < LENGTH ? first + span : LENGTH;
                extend_piece(window, group, start, (end + reach < LENGTH ? end + reach : LENGTH) - start, &piece);
                pool_piece(filters, group->count, dilation, first - start, end - start, &piece);
            }
        } else {
            /* A piece is short runs of samples, one dilation apart. Side by side, their width is its dilation. */
            const int widest = MIX_ROOM / ((LENGTH + dilation - 1) / dilation);
            for (int first = 0; first < dilation; first += widest) {
                const int width = dilation - first < widest ? dilation - first : widest;
                rewind_piece(&piece);
                for (int t = first; t < LENGTH; t += dilation) {
                    extend_piece(window, group, t, LENGTH - t < width ? LENGTH - t : width, &piece);
                }
                pool_piece(filters, group->count, width, 0, piece.length, &piece);
            }
        }
        for (int filter = 0; filter < group->count; filter++) {
            finish_pool(&filters[filter], &piece.pools[filter], consumer);
        }
    }
}
%% else
NOINLINE void run_filters(const struct window *window, const FLASH struct filter_group *group, int groups,
    const FLASH struct filter *filter, struct consumer *consumer)
{
    score_type padded[FILTER_BLOCK + LENGTH + FILTER_BLOCK], *mix = padded + FILTER_BLOCK, held[${mixed}];
    CLEAR(score_type, padded, FILTER_BLOCK);
    CLEAR(score_type, mix + LENGTH, FILTER_BLOCK);
    CLEAR(score_type, held, ${mixed});
    for (; groups > 0; groups--, group++) {
        read_mix(window, group, 0, LENGTH, held, mix);
        for (int left = group->count; left > 0; left--, filter++) {
            struct pool pool;
            start_pool(&pool);
            for (int t = 0; t < LENGTH; t += FILTER_BLOCK) {
                add_block(filter, mix, LENGTH, filter->dilation, t, LENGTH - t, &pool);
            }
            finish_pool(filter, &pool, consumer);
        }
    }
}
%% endif
