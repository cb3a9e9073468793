#include <stddef.h>
#include <stdint.h>

#define ${NAME}_N_CHANNELS 1
#define ${NAME}_RATE ${rate}L /* samples a second */
#define ${NAME}_WINDOW ${length}L /* samples */

/* What is kept from one frame of sound to the next. It is part of a stream, and private. */
typedef struct {
    float samples[${size}]; /* of the frame that is being filled, in counts of 16 bits */
%% for name, floats in kept.items()
    float ${name}[${floats}];
%% endfor
    int32_t awaited; /* the samples until that frame is full */
    int32_t age;     /* the frames that the oldest open window has had */
    int32_t spoilt;  /* above 0 while a window holds an infinite sample */
    int oldest, newest_row, pending[${members}];
} ${name}_framer;
