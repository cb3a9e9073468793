${tables}

static void ${function}(const float *inputs, float *nodes)
{
    int input;
    for (input = 0; input < INPUTS; input++) nodes[${function}_places[input]] = inputs[input] + ${function}_offset[input];
}
