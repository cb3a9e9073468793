/* ---- Fusing the members: one alone, a mean, a vote, or a Choquet integral whose lambda is 0 ---- */

#define VOTES ${votes}

${tables}

static void fuse_members(const feature_type *features, const input_type *inputs, score_type *fused)
{
    score_type outputs[OUTPUTS];
    int member, output;
    if (MEMBERS == 1) {
        run_member(0, features, inputs, fused);
        return;
    }
    CLEAR(fused, OUTPUTS);
    for (member = 0; member < MEMBERS; member++) {
        int best = 0;
        run_member(member, features, inputs, outputs);
        for (output = 0; output < OUTPUTS; output++) {
            fused[output] += times(densities[member], outputs[output]);
            if (VOTES && outputs[output] > outputs[best]) best = output;
        }
        if (VOTES) fused[best] += WHOLE_SHARE; /* the mean posterior, added above, breaks ties */
    }
}
