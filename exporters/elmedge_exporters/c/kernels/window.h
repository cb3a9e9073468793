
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
