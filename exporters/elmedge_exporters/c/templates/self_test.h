/* Replays ${probes} made-up ${"windows" if window else "rows"}, and checks every weight against a checksum. Returns how many of
 * these checks failed: 0 means that all is well. */
int ${name}_self_test(void);
