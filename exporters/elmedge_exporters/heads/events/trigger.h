#define ${NAME}_NO_EVENT (-101)

/* What turns one ${"window" if window else "row"}'s answer after another into events. */
typedef struct {
    float threshold; /* Lower it to miss fewer events, or raise it for fewer false ones. It begins at ${"%g" % rule.threshold}. */
    float levels[${levels}];
    int32_t lasting, absent, blocked;
} ${name}_trigger;

void ${name}_trigger_init(${name}_trigger *trigger);

/* For firmware that runs the model itself. Takes the next `count` probabilities, and whether they are to be ignored.
 * Returns as ${name}_listen does. */
int ${name}_trigger_step(${name}_trigger *trigger, const float *probabilities, int count, int ignored, float *confidence);
