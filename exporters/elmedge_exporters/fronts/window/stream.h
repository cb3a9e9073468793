#define ${NAME}_STRIDE ${stride} /* samples from one of a stream's answers to the next */
#define ${NAME}_NOT_READY (-100)

/* The latest samples of one signal. The caller owns it, and it holds no pointers. */
typedef struct {
    ${sample_type} ring[${NAME}_N_FEATURES];
    unsigned long awaited;
    int next, windows; /* the windows since it began are counted up to 2 */
} ${name}_stream;

/* Begins a recording. Call it again after a gap in the samples. */
void ${name}_stream_init(${name}_stream *stream);

/* Takes one value for each channel, and does no inference. Returns 1 when an answer is due: until the next sample,
 * `ring` is then the window to give to any function here that takes features. Otherwise it returns 0. */
int ${name}_add_sample(${name}_stream *stream, const ${sample_type} *sample);
