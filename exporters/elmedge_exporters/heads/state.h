#define ${NAME}_ERROR_STATE (-16)   /* the state is damaged, is another model's, or was never given to ${name}_init */
%% if task == "anomaly"
#define ${NAME}_ERROR_MISSING (-17) /* a feature is NAN, so the row cannot be learned */
#define ${NAME}_ERROR_RANGE (-18)   /* `keep` is not above 0 and at most 1 */
%% else
#define ${NAME}_ERROR_RANGE (-18)   /* there is no class of that index */
%% endif

/* What one device has taught the model, in ${state_bytes} bytes with no pointers. Copy it to flash and back as it is.
 * A call that returns an error leaves it untouched. Do not use it while another call is changing it. */
typedef struct ${name}_state {
    uint32_t stamp, checksum;
    float numbers[${numbers}];
%% if name_bytes
    unsigned char names[${name_bytes}]; /* of the new classes, if Python named them */
%% endif
%% if scratch
    float scratch[${scratch}]; /* where ${name}_learn works. It need not be saved */
%% endif
} ${name}_state;
