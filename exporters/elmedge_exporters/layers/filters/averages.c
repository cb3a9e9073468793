/* ---- The signal that filters read: means of ${step} samples at a time ---- */

/* As read_samples, for `count` means from number `first` on. `base` is taken off every sample first. */
NOINLINE score_type read_means(const struct window *window, int channel, int first, int count, score_type held,
    score_type base, score_type *RESTRICT means)
{
    for (int done = 0; done < count; done += ${means_at_once}) {
        const int size = count - done < ${means_at_once} ? count - done : ${means_at_once};
        score_type inputs[${means_at_once * step}];
        held = read_samples(window, channel, (first + done) * ${step}, size * ${step}, held, inputs);
        for (int i = 0; i < size; i++) {
            score_type sum = 0;
            UNROLLED(t, ${step}, sum += inputs[i * ${step} + t] - base);
            means[done + i] = ${"sum / %d" % step if integer else "sum * " + float_literal(1 / step)};
        }
    }
    return held;
}
