#define ${NAME}_STRIDE ${stride}L /* samples from one of a stream's answers to the next */
#define ${NAME}_NOT_READY (-100)

/* Begins a recording. Call it again after a gap in the samples. */
void ${name}_stream_init(${name}_stream *stream);

/* Takes `count` samples, as a microphone's driver gives them. If they complete a window, it answers and returns as
 * ${name}_predict does. Otherwise it returns ${NAME}_NOT_READY and writes no results. A block longer than
 * ${NAME}_STRIDE may complete several windows, and then only the last answer is given. */
int ${name}_push_block(${name}_stream *stream, const int16_t *samples, size_t count, ${result_type} *results);

/* Takes up to `count` samples, and stops where an answer is due. Returns how many it took, and sets `due` as
 * ${name}_add_sample would return. */
size_t ${name}_add_block(${name}_stream *stream, const int16_t *samples, size_t count, int *due);

/* Takes one sample. Every ${hop}th completes a frame, which takes time and floats, so an interrupt handler should use
 * a queue. Returns 1 when an answer is due: until the next sample, the stream may then be given to any function here that
 * takes features. Otherwise it returns 0. */
int ${name}_add_sample(${name}_stream *stream, const ${sample_type} *sample);
