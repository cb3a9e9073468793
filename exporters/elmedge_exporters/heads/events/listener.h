#define ${NAME}_ERROR_SENSOR (-6) /* a sensor has failed, and the listener's `sensor.faults` says how */

/* All that is kept to hear the events of one signal. The caller owns it, and it holds no pointers. */
typedef struct {
%% if window
    ${name}_stream stream;
%% endif
    ${name}_trigger trigger;
    ${name}_sensor sensor;
} ${name}_listener;

/* Call this once. After a gap in the samples call the second, which keeps a threshold that you have set. */
void ${name}_listener_init(${name}_listener *listener);
void ${name}_listener_restart(${name}_listener *listener);

/* Takes one ${"value for each channel" if window else "row"}. Returns ${"1 once for each alarm" if task == "anomaly" else "a class once for each event"}, and then writes `confidence` unless it is NULL.
 * Otherwise it returns ${NAME}_NO_EVENT, or a negative ${NAME}_ERROR code: ${NAME}_ERROR_SENSOR comes once for each fault. */
int ${name}_listen(${name}_listener *listener, const ${sample_type} *sample, float *confidence);
%% if window

/* The same for a listener whose `stream` was given its samples another way, as by ${name}_drain, and has an answer due. */
int ${name}_listen_window(${name}_listener *listener, float *confidence);
%% endif
%% for suffix, _, _ in variants[1:]

/* As above, with what the state has learned. Use these if there is a state.${" A spare class is an event once it has had a lesson." if teachable else ""} */
int ${name}_listen${suffix}(const ${name}_state *state, ${name}_listener *listener, const ${sample_type} *sample,
    float *confidence);
%% if window
int ${name}_listen${suffix}_window(const ${name}_state *state, ${name}_listener *listener, float *confidence);
%% endif
%% endfor
