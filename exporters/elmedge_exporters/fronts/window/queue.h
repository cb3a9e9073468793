#define ${NAME}_ERROR_FULL (-5) /* a queue was full, so samples were lost */

/* Carries samples from one interrupt handler or thread to one that infers, with no lock. */
typedef struct {
    ${sample_type} *buffer;
    unsigned capacity;
    volatile unsigned head, tail, overflowed;
} ${name}_queue;

/* `buffer` has room for `capacity` samples of ${NAME}_N_CHANNELS values, and the queue holds one sample fewer. That
 * should be more than arrive during one inference. Call this before the interrupt is enabled. */
void ${name}_queue_init(${name}_queue *queue, ${sample_type} *buffer, unsigned capacity);

/* Stores one value for each channel. It only copies bytes, so any interrupt handler may call it.
 * Returns 0, or a negative ${NAME}_ERROR code. */
int ${name}_store(${name}_queue *queue, const ${sample_type} *sample);

/* Takes the oldest sample out. Returns 0; or ${NAME}_NOT_READY if there is none; or ${NAME}_ERROR_FULL, once, at the
 * place where samples were lost. */
int ${name}_take(${name}_queue *queue, ${sample_type} *sample);

/* Moves samples from the queue to the stream, which begins again wherever samples were lost. It stops and returns 1
 * when an answer is due, as ${name}_add_sample does, and returns 0 once the queue is empty. */
int ${name}_drain(${name}_queue *queue, ${name}_stream *stream);
