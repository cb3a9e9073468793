#include <stddef.h>

#define ${NAME}_N_CHANNELS 1
#define ${NAME}_RATE ${rate}L /* samples a second */
#define ${NAME}_WINDOW ${length}L /* samples */

/* All the RAM that one sound needs. The caller owns it, its fields are private, and it holds no pointers. It stands
 * for the latest window, of which it keeps no samples: every function here that takes `features` takes the stream. */
typedef struct {
    ${sample_type} samples[${size}]; /* of the frame that is being filled, in counts of 16 bits */
    float scratch[${scratch}];
%% if pool_size
    float pools[${slots * pool_size}L]; /* one for each window that has begun */
%% endif
%% for field in kept
    ${field}
%% endfor
    int32_t awaited; /* the samples until the frame is full */
    int32_t age;     /* the frames that the oldest open window has had */
    int32_t oldest;  /* which pool is that window's */
    int32_t windows; /* since it began, counted up to 2 */
    int32_t spoilt;  /* above 0 while a window holds an infinite sample */
} ${name}_stream;
