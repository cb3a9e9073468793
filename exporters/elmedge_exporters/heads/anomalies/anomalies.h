/* A typical healthy row scores 0, and about ${percent}% of healthy rows score above this, which is an anomaly. */
#define ${NAME}_THRESHOLD ${threshold}f
