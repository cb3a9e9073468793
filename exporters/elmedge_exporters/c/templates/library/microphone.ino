// Read your microphone here, as with PDM.read or i2s_read: up to `most` samples at ${rate | int} Hz. Returns how many.
static size_t read_microphone(int16_t *samples, size_t most)
{
    for (size_t i = 0; i < most; i++) {
        samples[i] = 0;
    }
    return most;
}

// The microphone sets the pace. Functions in ${name}.h that end in _block take a whole block, which is quicker.
static bool next_sample(${sample_type} *sample)
{
    static int16_t block[256];
    static size_t taken, count;
    if (taken == count) {
        count = read_microphone(block, sizeof block / sizeof *block);
        taken = 0;
    }
    if (count == 0) {
        return false;
    }
    *sample = block[taken++]${" / 32768.0f" if has_gaps else ""};
    return true;
}
