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
static float choquet_integral(const float *scores)
{
    float total = 0.0f;
    int i, j;
    for (i = 0; i < MEMBERS; i++) {
        float weight = densities[i];
        for (j = 0; j < i; j++) weight *= scores[j] >= scores[i] ? growths[j] : 1.0f;
        for (j = i + 1; j < MEMBERS; j++) weight *= scores[j] > scores[i] ? growths[j] : 1.0f;
        total += weight * scores[i];
    }
    return total;
}

static void fuse_members(const feature_type *features, const float *inputs, float *fused)
{
    float outputs[OUTPUTS], scores[ELMEDGE_CLASSES_PER_PASS][MEMBERS];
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
