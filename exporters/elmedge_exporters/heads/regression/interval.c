/* ---- Error bars ----
 *
 * The logarithm of the reach on either side is a sum of ramps, each on a prediction or a feature. */

#define INTERVAL_RAMPS ${ramps}

${tables}

void ${name}_interval(const feature_type *features, const result_type *predictions, result_type *lower,
    result_type *upper)
{
    float ramps[INTERVAL_RAMPS];
    for (int ramp = 0; ramp < INTERVAL_RAMPS; ramp++) {
        const int source = ramp_sources[ramp];
        const float value = source >= OUTPUTS
            ? (float)features[source - OUTPUTS]
            : (float)((predictions[source] - target_center[source]) / target_scale[source]);
        const float height = (value - ramp_starts[ramp]) / ramp_widths[ramp];
        if (float_magnitude(&height) > FLOAT_INFINITY) {
            ramps[ramp] = 0.0f;
        } else {
            ramps[ramp] = height > 1.0f ? 1.0f : height > 0.0f ? height : 0.0f;
        }
    }
    for (int output = 0; output < OUTPUTS; output++) {
        float sum = ramp_weights[INTERVAL_RAMPS * OUTPUTS + output];
        for (int ramp = 0; ramp < INTERVAL_RAMPS; ramp++) {
            sum += ramps[ramp] * ramp_weights[ramp * OUTPUTS + output];
        }
        const result_type reach = (result_type)expf(sum) * target_scale[output];
        lower[output] = ${"clip_prediction" if clipped else ""}(predictions[output] - reach);
        upper[output] = ${"clip_prediction" if clipped else ""}(predictions[output] + reach);
    }
}
