/* ---- A layer whose nodes are the inputs ---- */

${tables}

static void ${layer}(const float *inputs, struct consumer *consumer)
{
    for (int input = 0; input < INPUTS; input++) {
        const float node = inputs[input] + ${layer}_offsets[input];
        consume(consumer, ${layer}_places[input], &node, 1);
    }
}
