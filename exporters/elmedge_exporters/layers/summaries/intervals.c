%% set centered = "slope" in statistics or "deviation" in statistics
%% set summed = centered or "mean" in statistics
/* ---- Statistics of equal parts of a channel: ${statistics | join(", ")} ---- */

NOINLINE void ${function}(const struct window *window, int channel, score_type *RESTRICT statistics)
{
    const int size = ${size}, chunk = ${chunk};
    score_type before = 0; /* the input before a part */
    for (int part = 0, start = 0; part < ${frames}; part++) {
        const int next = ${"(int)((int32_t)(part + 1) * %d / %d)" % (room, frames - 1) if frames > 1 else "size"};
        score_type x[${chunk}];
        ${"score_type held = " if size > chunk else ""}read_samples(window, channel, start, chunk, before, x);
        const score_type origin = x[0];
%% if summed
        score_type sum = 0; /* of the distances from the first sample, so that an offset does not swamp it */
%% endif
%% if "roughness" in statistics
        score_type steps = 0, previous = origin;
%% endif
%% if "least" in statistics
        score_type least = origin;
%% endif
%% if "greatest" in statistics
        score_type greatest = origin;
%% endif
        for (int done = 0; done < size; done += chunk) {
            const int count = size - done < chunk ? size - done : chunk;
%% if size > chunk
            if (done > 0) {
                held = read_samples(window, channel, start + done, count, held, x);
            }
%% endif
            if (next - start > done && next - start <= done + count) {
                before = x[next - start - done - 1];
            }
            for (int t = 0; t < count; t++) {
%% if summed
                sum += x[t] - origin;
%% endif
%% if "roughness" in statistics
                steps += absolute(x[t] - previous);
                previous = x[t];
%% endif
%% if "least" in statistics
                least = least < x[t] ? least : x[t];
%% endif
%% if "greatest" in statistics
                greatest = greatest > x[t] ? greatest : x[t];
%% endif
            }
        }
%% if summed
        const score_type mean = ${"(sum + origin * size) / size" if integer else "origin + sum / (float)size"};
%% endif
%% if centered
%% if "deviation" in statistics
        score_type distances = 0;
%% endif
%% if "slope" in statistics
        ${"int64_t" if integer else "float"} slope = 0;
%% endif
        for (int done = 0; done < size; done += chunk) {
            const int count = size - done < chunk ? size - done : chunk;
%% if size > chunk
            held = read_samples(window, channel, start + done, count, done > 0 ? held : origin, x);
%% endif
            for (int t = 0; t < count; t++) {
%% if "deviation" in statistics
                distances += absolute(x[t] - mean);
%% endif
%% if "slope" in statistics
                slope += (${"int64_t" if integer else "float"})(2 * (int32_t)(done + t) - (size - 1)) * (x[t] - mean);
%% endif
            }
        }
%% endif
%% for statistic in statistics
%% if statistic == "slope"
        *statistics++ = ${"(int32_t)(slope * %dLL >> %d)" % (slope_factor, slope_bits) if integer else "slope * " + float_literal(3 / size**2)};
%% elif statistic == "deviation"
        *statistics++ = ${"integer_log((int64_t)distances + %d) - %d" % deviation_floor if integer else "logf(distances / (float)size + %s)" % float_literal(quiet)};
%% elif statistic == "roughness"
        *statistics++ = ${"integer_log((int64_t)steps + %d) - %d" % roughness_floor if integer else "logf(steps / (float)(size - 1) + %s)" % float_literal(quiet)};
%% else
        *statistics++ = ${statistic}${" * %d" % wider if integer else ""};
%% endif
%% endfor
        start = next;
    }
}
