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
    int i, j;
#if MEMBERS <= ${most_unrolled}
    UNROLLED
#endif
    for (i = 0; i < MEMBERS; i++) {
        score_type weight = densities[i];
#if MEMBERS <= ${most_unrolled}
        UNROLLED
#endif
        for (j = 0; j < MEMBERS; j++) {
            if (j < i ? scores[j] >= scores[i] : j > i && scores[j] > scores[i]) weight = times(weight, growths[j]);
        }
        total += times(weight, scores[i]);
    }
    return total;
}

static void fuse_members(const feature_type *features, const input_type *inputs, score_type *fused)
{
    score_type outputs[OUTPUTS], scores[ELMEDGE_CLASSES_PER_PASS][MEMBERS];
    int first, member, held;
    for (first = 0; first < OUTPUTS; first += ELMEDGE_CLASSES_PER_PASS) {
        const int count = OUTPUTS - first < ELMEDGE_CLASSES_PER_PASS ? OUTPUTS - first : ELMEDGE_CLASSES_PER_PASS;
        for (member = 0; member < MEMBERS; member++) {
            run_member(member, features, inputs, outputs);
            for (held = 0; held < count; held++) scores[held][member] = outputs[first + held];
        }
        for (held = 0; held < count; held++) fused[first + held] = choquet_integral(scores[held]);
    }
}
