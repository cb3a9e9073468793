
#define ${NAME}_N_CHANNELS ${channels}
#define ${NAME}_WINDOW ${length} /* samples of each channel */
#define ${NAME}_STRIDE ${stride} /* samples from one of a stream's answers to the next */
#define ${NAME}_NOT_READY (-100)

/* The latest samples of one signal. The caller owns it, and it holds no pointers. */
typedef struct {
    float ring[${NAME}_N_FEATURES];
    unsigned long awaited;
    int next;
} ${name}_stream;

/* Begins a recording. Call it again after a gap in the samples. */
void ${name}_stream_init(${name}_stream *stream);

/* Takes one value for each channel. When that completes a window, it answers and returns as ${name}_predict does,
 * and until the next push `ring` is that window. Otherwise it returns ${NAME}_NOT_READY and writes no results. */
int ${name}_push(${name}_stream *stream, const float *sample, ${result_type} *results);

#define ${NAME}_WARNING_FAR 1      /* a sample is far outside its channel's training range */
#define ${NAME}_WARNING_GAP 2      /* a sample is missing */
#define ${NAME}_WARNING_DEAD 8     /* a channel never changes, unlike in training */
#define ${NAME}_WARNING_FAINT 16   /* a channel varies far less than in training */
#define ${NAME}_WARNING_CLIPPED 32 /* a channel dwells at its extremes more than in training */

/* Returns 0 for a window like those of training, or else the sum of its warnings: its answer is not one to trust.
 * `causes` is NULL, or gets each channel's own warnings. For a NULL window it returns ${NAME}_ERROR_NULL. */
int ${name}_check(const float *window, unsigned char *causes);
