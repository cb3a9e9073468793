/* ---- Fusing the members by the Choquet integral ---- */

/* The Choquet integral ranks all members' scores for a class. With many members, the stack is kept
 * small by holding a few classes at a time and running the members again for the next few.
 * Define this as the number of classes to spend stack instead of time. */
#ifndef ELMEDGE_CLASSES_PER_PASS
#define ELMEDGE_CLASSES_PER_PASS ${classes_per_pass}
#endif

/* A member's growth is 1 + lambda * density. */
${tables}

/* The sum over members of score * density * (the growths of all members ranked above it). */
static score_type choquet_integral(const score_type *scores)
{
    score_type total = 0;
%% set loop_over = "UNROLLED" if unrolled else "LOOPED"
    ${loop_over}(i, MEMBERS, {
        score_type weight = densities[i];
        ${loop_over}(j, i, { /* of two that tie, the earlier ranks above */
            if (scores[j] >= scores[i]) {
                weight = multiply_by_share(weight, growths[j]);
            }
        });
        ${loop_over}(later, MEMBERS - 1 - i, {
            if (scores[i + 1 + later] > scores[i]) {
                weight = multiply_by_share(weight, growths[i + 1 + later]);
            }
        });
        total += multiply_by_share(weight, scores[i]);
    });
    return total;
}

static void fuse_members(const feature_type *features, const encoded_type *inputs, score_type *fused)
{
    score_type outputs[READOUT_WIDTH], scores[ELMEDGE_CLASSES_PER_PASS][MEMBERS];
    for (int first = 0; first < OUTPUTS; first += ELMEDGE_CLASSES_PER_PASS) {
        const int count = OUTPUTS - first < ELMEDGE_CLASSES_PER_PASS ? OUTPUTS - first : ELMEDGE_CLASSES_PER_PASS;
        for (int member = 0; member < MEMBERS; member++) {
            run_member(member, features, inputs, outputs);
%% if embedding
            for (int axis = OUTPUTS; axis < READOUT_WIDTH; axis++) {
                fused[axis] = member ? fused[axis] + outputs[axis] : outputs[axis];
            }
%% endif
            for (int held = 0; held < count; held++) {
                scores[held][member] = outputs[first + held];
            }
        }
        for (int held = 0; held < count; held++) {
            fused[first + held] = choquet_integral(scores[held]);
        }
    }
}
