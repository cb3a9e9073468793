${summary}
static void ${function}(const float *inputs, float *nodes)
{
    int channel;
    for (channel = 0; channel < CHANNELS; channel++) ${function}_channel(channel_of(inputs, channel), nodes + channel * ${width});
}
