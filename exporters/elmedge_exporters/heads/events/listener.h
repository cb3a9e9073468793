/* All that is kept to hear the events of one signal. The caller owns it, and it holds no pointers. */
typedef struct {
%% if window
    ${name}_stream stream;
%% endif
    ${name}_trigger trigger;
} ${name}_listener;

/* Begins a recording. Call it again after a gap in the samples. */
void ${name}_listener_init(${name}_listener *listener);

/* Takes one ${"value for each channel" if window else "row"}. Returns ${"1 once for each alarm" if task == "anomaly" else "a class once for each event"}, and then writes `confidence` unless it is NULL.
 * Otherwise it returns ${NAME}_NO_EVENT, or a negative ${NAME}_ERROR code. */
int ${name}_listen(${name}_listener *listener, const ${sample_type} *sample, float *confidence);
%% if window

/* The same for a listener whose `stream` was given its samples another way, as by ${name}_drain, and has an answer due. */
int ${name}_listen_window(${name}_listener *listener, float *confidence);
%% endif
%% if sound

/* The same for `count` samples, as a microphone's driver gives them. A block longer than ${NAME}_STRIDE may hold
 * several events, and then only the last is given. */
int ${name}_listen_block(${name}_listener *listener, const int16_t *samples, size_t count, float *confidence);
%% endif
%% if learns

/* As ${name}_listen, with what the state has learned. Use this one if there is a state. */
int ${name}_listen_score(const ${name}_state *state, ${name}_listener *listener, const ${sample_type} *sample,
    float *confidence);
%% endif
%% if teachable

/* As ${name}_listen, with what the state has been taught. A spare class is an event once it has had a lesson. */
int ${name}_listen_classify(const ${name}_state *state, ${name}_listener *listener, const ${sample_type} *sample,
    float *confidence);
%% endif
