int ${name}_listen_block(${name}_listener *listener, const int16_t *samples, size_t count, float *confidence)
{
    int event = ${NAME}_NO_EVENT, due;
    if (!listener || !samples) {
        return ${NAME}_ERROR_NULL;
    }
    for (size_t taken = 0; taken < count;) {
        taken += ${name}_add_block(&listener->stream, samples + taken, count - taken, &due);
        const int status = due ? ${name}_listen_window(listener, confidence) : ${NAME}_NO_EVENT;
        if (status >= 0 || event == ${NAME}_NO_EVENT) {
            event = status;
        }
    }
    return event;
}
