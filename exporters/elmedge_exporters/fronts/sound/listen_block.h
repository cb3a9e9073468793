/* As ${name}_listen, for `count` samples as a microphone's driver gives them. A block longer than ${NAME}_STRIDE may
 * hold several events, and then only the last is given. */
int ${name}_listen_block(${name}_listener *listener, const int16_t *samples, size_t count, float *confidence);
