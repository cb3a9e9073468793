/* ---- The linear readout: sums of nodes times weights ---- */

struct consumer {
    const FLASH weight_type *beta; /* for each node, a weight for each output */
    score_type *sums;
};

/* Takes `count` of a layer's nodes, from node number `first` on. */
NOINLINE void consume(struct consumer *consumer, int first, const score_type *nodes, int count)
{
    const FLASH weight_type *row = consumer->beta + (int32_t)first * READOUT_WIDTH;
%% if unrolled
    score_type sums[READOUT_WIDTH];
    UNROLLED(output, READOUT_WIDTH, sums[output] = consumer->sums[output]);
    for (int node = 0; node < count; node++, row += READOUT_WIDTH) {
        UNROLLED(output, READOUT_WIDTH, sums[output] = multiply_add(nodes[node], widen(row[output]), sums[output]));
    }
    UNROLLED(output, READOUT_WIDTH, consumer->sums[output] = sums[output]);
%% else
    for (int output = 0; output < READOUT_WIDTH; output++) {
        score_type sum = consumer->sums[output];
        for (int node = 0; node < count; node++) {
            sum = multiply_add(nodes[node], widen(row[node * READOUT_WIDTH + output]), sum);
        }
        consumer->sums[output] = sum;
    }
%% endif
}
