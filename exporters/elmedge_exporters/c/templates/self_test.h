/* Replays ${probes} made-up ${"windows" if window else "rows"}, and checks every weight against a checksum. Returns how many of
 * these checks failed: 0 means that all is well.${" It works in the stream, and leaves it as %s_stream_init does." % name if takes_blocks else ""} */
int ${name}_self_test(${"%s_stream *stream" % name if takes_blocks else "void"});
