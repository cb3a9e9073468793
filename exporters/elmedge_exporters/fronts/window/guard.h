#define ${NAME}_WARNING_FAR 1      /* a sample is far outside its channel's training range */
#define ${NAME}_WARNING_GAP 2      /* a sample is missing */
#define ${NAME}_WARNING_DEAD 8     /* a channel never changes, unlike in training */
#define ${NAME}_WARNING_FAINT 16   /* a channel varies far less than in training */
#define ${NAME}_WARNING_CLIPPED 32 /* a channel dwells at its extremes more than in training */
%% if guarded
#define ${NAME}_WARNING_UNKNOWN 64 /* the window is unlike the class that it would be named; no channel's own warning */
%% endif

%% if takes_blocks
/* Of a stream's samples it judges only the latest few milliseconds, and only for being dead or clipped. */
%% endif
/* Returns 0 for a window like those of training, or else the sum of its warnings: its answer is not one to trust.
 * `causes` is NULL, or gets each channel's own warnings. For a NULL window it returns ${NAME}_ERROR_NULL.${"\n * It runs the model, as %s_novelty does." % name if guarded else ""} */
int ${name}_check(const ${feature_type} *window, unsigned char *causes);
