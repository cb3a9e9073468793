${filter_nodes}
${table}

static void ${function}(const float *inputs, float *nodes)
{
    int filter;
    for (filter = 0; filter < ${count}; filter++, nodes += RAMPS + 1) filter_nodes(&${function}_filters[filter], inputs, nodes);
}
