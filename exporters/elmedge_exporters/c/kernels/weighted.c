/* ---- Fusing the members: one alone, a mean, a vote, or a Choquet integral whose lambda is 0 ---- */

${tables}

static void fuse_members(const feature_type *features, const float *inputs, float *fused)
{
    float outputs[OUTPUTS];
    int member, output;
    for (output = 0; output < OUTPUTS; output++) fused[output] = 0.0f;
    for (member = 0; member < MEMBERS; member++) {
        run_member(member, features, inputs, outputs);
        for (output = 0; output < OUTPUTS; output++) fused[output] += densities[member] * outputs[output];
#if ${votes} /* whether members vote */
        fused[largest(outputs)] += 1.0f; /* the mean posterior, added above, breaks ties */
#endif
    }
}
