%% if members == 1
static void fuse_members(const feature_type *features, const encoded_type *inputs, score_type *fused)
{
    run_member(0, features, inputs, fused);
}
%% else
/* ---- Fusing the members by ${"their votes, with their mean posterior to break ties" if votes else "a weighted mean, which is a Choquet integral whose lambda is 0"} ---- */

${tables}

static void fuse_members(const feature_type *features, const encoded_type *inputs, score_type *fused)
{
    score_type outputs[READOUT_WIDTH];
    CLEAR(score_type, fused, OUTPUTS);
    for (int member = 0; member < MEMBERS; member++) {
        run_member(member, features, inputs, outputs);
%% if embedding
        for (int axis = OUTPUTS; axis < READOUT_WIDTH; axis++) {
            fused[axis] = member ? fused[axis] + outputs[axis] : outputs[axis];
        }
%% endif
        for (int output = 0; output < OUTPUTS; output++) {
            fused[output] += multiply_by_share(outputs[output], densities[member]);
        }
%% if votes
        int best = 0;
        LOOPED(output, OUTPUTS, best = outputs[output] > outputs[best] ? output : best);
        fused[best] += ${"(int32_t)1 << %d" % share_bits if integer else "1.0f"};
%% endif
    }
}
%% endif
