typedef struct {
    int faults; /* the sum of ${NAME}_WARNING_DEAD and _CLIPPED, for as long as they last */
    int32_t dead, clipped;
} ${name}_sensor;
