/* ---- The unknown guard ---- */

#define NOVELTY_AXES ${axes}

/* For each class: its mean in the embedding, and the rows of a triangle that whitens the distance from it. */
${tables}

static float novelty_of(const float *embedding, int named)
{
    const FLASH float *mean = novelty_means + (int32_t)named * NOVELTY_AXES;
    const FLASH float *triangle = novelty_triangles + (int32_t)named * (NOVELTY_AXES * (NOVELTY_AXES + 1) / 2);
%% if scored
    /* How far the class's score falls short of a real take's. */
    const float shortfall = embedding[EMBEDDING - OUTPUTS + named];
    float squared = shortfall > 0.0f ? shortfall * shortfall : 0.0f;
%% else
    float squared = 0.0f;
%% endif
    for (int row = 0; row < NOVELTY_AXES; row++) {
        float whitened = 0.0f;
        for (int column = 0; column <= row; column++) {
            whitened += *triangle++ * (embedding[column] - mean[column]);
        }
        squared += whitened * whitened;
    }
    return sqrtf(squared);
}

int ${name}_novelty(const feature_type *features, float *probabilities, float *novelty)
{
    float embedding[EMBEDDING];
    const int named = predict_with_embedding(novelty ? features : 0, probabilities, embedding);
    if (named >= 0) {
        *novelty = novelty_of(embedding, named);
    } else if (novelty) {
        set_no_result(novelty);
    }
    return named;
}
