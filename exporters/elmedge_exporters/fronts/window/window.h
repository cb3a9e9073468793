#define ${NAME}_N_CHANNELS ${channels}
#define ${NAME}_WINDOW ${length} /* samples of each channel */
%% if counts_per_unit

/* What to multiply each channel's value by, in the units of training, to make a sample. */
#define ${NAME}_COUNTS_PER_UNIT {${counts_per_unit | join(", ")}}
%% endif
