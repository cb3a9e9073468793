
/* Error bars: the logarithm of the reach on either side is a sum of ramps, each on a prediction or a feature. */
#define RAMPS ${ramps}

${tables}

void ${name}_interval(const feature_type *features, const result_type *predictions, result_type *lower,
                      result_type *upper)
{
    float ramps[RAMPS];
    int ramp, output;
    for (ramp = 0; ramp < RAMPS; ramp++) {
        const int source = ramp_sources[ramp];
        const float value = source < OUTPUTS
            ? (float)((predictions[source] - target_center[source]) / target_scale[source])
            : (float)features[source - OUTPUTS];
        const float height = (value - ramp_starts[ramp]) / ramp_widths[ramp];
        ramps[ramp] = height > 1.0f ? 1.0f : height > 0.0f ? height : 0.0f; /* and 0 for NAN */
    }
    for (output = 0; output < OUTPUTS; output++) {
        float sum = ramp_weights[RAMPS * OUTPUTS + output];
        result_type reach;
        for (ramp = 0; ramp < RAMPS; ramp++) sum += ramps[ramp] * ramp_weights[ramp * OUTPUTS + output];
        reach = (result_type)expf(sum) * target_scale[output];
        lower[output] = clipped(predictions[output] - reach);
        upper[output] = clipped(predictions[output] + reach);
    }
}
