/* Filters that read the same mix of channels. Channels count from 1${", and on through the scaled and squashed views" if viewed else ""}.
 * The first is added, and the others are negative to subtract, and 0 for none. */
struct filter_group {
    table_int16 count, channels[${mixed}];
};

/* What reading a mix needs to know. */
struct mixer {
    const struct window *window;
    score_type held[${mixed}]; /* each channel's, for read_samples */
%% if viewed
    struct level levels[CHANNELS];
%% endif
};

/* Measures each channel that some group has a view of. `room` is for the samples. */
NOINLINE void measure_channels(const FLASH struct filter_group *group, int groups, score_type least_deviation,
    score_type *room, struct mixer *mixer)
{
    for (int channel = 0; channel < CHANNELS; channel++) {
        mixer->levels[channel].factor = 0;
    }
    for (; groups > 0; groups--, group++) {
        for (int i = 0; i < ${mixed}; i++) {
            const int source = (group->channels[i] < 0 ? -group->channels[i] : group->channels[i]) - 1;
            if (source >= CHANNELS && !(mixer->levels[source % CHANNELS].factor > 0)) {
                measure_channel(mixer->window, source % CHANNELS, least_deviation, room, &mixer->levels[source % CHANNELS]);
            }
        }
    }
}

/* As read_samples, for a channel that is counted from 0${" through the views" if viewed else ""}. */
INLINE score_type read_source(const struct mixer *mixer, int source, int first, int count, score_type held, score_type *x)
{
    const int channel = source${" % CHANNELS" if viewed else ""};
%% if step > 1
    const score_type base = ${"source < CHANNELS ? 0 : mixer->levels[channel].base" if viewed else "0"};
    held = read_means(mixer->window, channel, first, count, held, base, x);
%% else
    held = read_samples(mixer->window, channel, first, count, held, x);
%% endif
%% if viewed
    if (source >= CHANNELS) {
        apply_view(&mixer->levels[channel], source >= 2 * CHANNELS, count, x);
    }
%% endif
    return held;
}

/* Writes the mix for `count` samples from `first` on. */
NOINLINE void read_mix(const struct mixer *mixer, const FLASH struct filter_group *group, int first, int count,
    score_type *mix)
{
    read_source(mixer, group->channels[0] - 1, first, count, mixer->held[0], mix);
%% if mixed > 1
    for (int i = 1; i < ${mixed} && group->channels[i]; i++) {
        const int channel = group->channels[i];
        const score_type sign = (score_type)(channel < 0 ? -1 : 1);
        score_type inputs[${chunk}], held = mixer->held[i];
        for (int done = 0; done < count; done += ${chunk}) {
            const int size = count - done < ${chunk} ? count - done : ${chunk};
            held = read_source(mixer, (channel < 0 ? -channel : channel) - 1, first + done, size, held, inputs);
            for (int t = 0; t < size; t++) {
                mix[done + t] = multiply_add(sign, inputs[t], mix[done + t]);
            }
        }
    }
%% endif
}

%% set least_deviation = "score_type least_deviation, " if viewed else ""
%% if row < length
/* The window is too long to hold a whole mix, so a group of filters runs on one piece of it at a time. */
#define MIX_ROOM ${row}

struct piece {
    struct mixer mixer;
    score_type padded[FILTER_BLOCK + MIX_ROOM + FILTER_BLOCK];
    int length, known; /* the mixer holds the inputs for sample `known` */
    struct pool pools[${largest_group}];
};

static void rewind_piece(struct piece *piece)
{
    CLEAR(score_type, piece->mixer.held, ${mixed});
    piece->known = 0;
}

/* Appends samples that begin no earlier than those before. */
NOINLINE void extend_piece(const FLASH struct filter_group *group, int first, int count, struct piece *piece)
{
    struct mixer *mixer = &piece->mixer;
%% if has_gaps
    for (int i = 0; i < ${mixed} && group->channels[i]; i++) {
        const int source = (group->channels[i] < 0 ? -group->channels[i] : group->channels[i]) - 1;
        mixer->held[i] = input_at(mixer->window, source % CHANNELS, first${" * %d" % step if step > 1 else ""}, piece->known, mixer->held[i]);
    }
    piece->known = first${" * %d" % step if step > 1 else ""};
%% endif
    read_mix(mixer, group, first, count, piece->padded + FILTER_BLOCK + piece->length);
    piece->length += count;
}

/* Pools the responses for the piece's places from `first` up to `end`, and empties it. A `width` of 0 leaves each
 * filter its own dilation. */
NOINLINE void pool_piece(const FLASH struct filter *filter, int count, int width, int first, int end, struct piece *piece)
{
    score_type *mix = piece->padded + FILTER_BLOCK;
    CLEAR(score_type, mix + piece->length, FILTER_BLOCK);
    for (int i = 0; i < count; i++, filter++) {
        add_responses(filter, mix, piece->length, width ? width : filter->dilation, first, end, &piece->pools[i]);
    }
    piece->length = 0;
}

NOINLINE void run_filters(const struct window *window, const FLASH struct filter_group *group, int groups,
    const FLASH struct filter *filters, ${least_deviation}struct consumer *consumer)
{
    struct piece piece;
    piece.mixer.window = window;
    piece.length = 0;
%% if viewed
    measure_channels(group, groups, least_deviation, piece.padded, &piece.mixer);
%% endif
    CLEAR(score_type, piece.padded, FILTER_BLOCK);
    for (; groups > 0; groups--, filters += group->count, group++) {
        const int dilation = filters[group->count - 1].dilation, reach = FILTER_TAPS / 2 * dilation;
        for (int filter = 0; filter < group->count; filter++) {
            start_pool(&piece.pools[filter]);
        }
        if (reach <= MIX_ROOM / 4) {
            /* A piece is a stretch of the window, with as much on each side as the group's widest filter reaches. */
            const int span = (MIX_ROOM - 2 * reach) / FILTER_BLOCK * FILTER_BLOCK;
            rewind_piece(&piece);
            for (int first = 0; first < FILTER_LENGTH; first += span) {
                const int start = first > reach ? first - reach : 0, end = first + span < FILTER_LENGTH ? first + span : FILTER_LENGTH;
                extend_piece(group, start, (end + reach < FILTER_LENGTH ? end + reach : FILTER_LENGTH) - start, &piece);
                pool_piece(filters, group->count, 0, first - start, end - start, &piece);
            }
        } else {
            /* The group has one dilation, and a piece is short runs of samples that far apart. Side by side, their
             * width is its dilation. */
            const int widest = MIX_ROOM / ((FILTER_LENGTH + dilation - 1) / dilation);
            for (int first = 0; first < dilation; first += widest) {
                const int width = dilation - first < widest ? dilation - first : widest;
                rewind_piece(&piece);
                for (int t = first; t < FILTER_LENGTH; t += dilation) {
                    extend_piece(group, t, FILTER_LENGTH - t < width ? FILTER_LENGTH - t : width, &piece);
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
    const FLASH struct filter *filter, ${least_deviation}struct consumer *consumer)
{
    score_type padded[FILTER_BLOCK + FILTER_LENGTH + FILTER_BLOCK], *mix = padded + FILTER_BLOCK;
    struct mixer mixer;
    mixer.window = window;
    CLEAR(score_type, padded, FILTER_BLOCK);
    CLEAR(score_type, mix + FILTER_LENGTH, FILTER_BLOCK);
    CLEAR(score_type, mixer.held, ${mixed});
%% if viewed
    measure_channels(group, groups, least_deviation, mix, &mixer);
%% endif
    for (; groups > 0; groups--, group++) {
        read_mix(&mixer, group, 0, FILTER_LENGTH, mix);
        for (int left = group->count; left > 0; left--, filter++) {
            struct pool pool;
            start_pool(&pool);
            add_responses(filter, mix, FILTER_LENGTH, filter->dilation, 0, FILTER_LENGTH, &pool);
            finish_pool(filter, &pool, consumer);
        }
    }
}
%% endif
