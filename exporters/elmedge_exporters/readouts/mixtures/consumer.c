/* ---- The readout for anomalies, which needs all of a layer's nodes at once ---- */

struct consumer {
    float *nodes;
};

/* Takes `count` of a layer's nodes, from node number `first` on. */
INLINE void consume(struct consumer *consumer, int first, const float *nodes, int count)
{
    for (int node = 0; node < count; node++) {
        consumer->nodes[first + node] = nodes[node];
    }
}
