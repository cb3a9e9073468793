typedef struct {
    int faults; /* the sum of ${NAME}_WARNING_DEAD and _GAP, for as long as a sensor is stuck or gives nothing */
    int32_t runs[${columns}];
    ${sample_type} latest[${columns}];
} ${name}_sensor;
