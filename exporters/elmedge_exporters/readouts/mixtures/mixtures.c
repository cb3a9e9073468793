/* ---- Scoring a member by its mixtures ---- */

${tables}

static void mixtures_nodes(int index, const encoded_type *inputs, float *nodes)
{
    struct consumer consumer;
%% if window
    consumer.member = &mixtures_members[index];
%% endif
    consumer.nodes = nodes;
    run_layer(index, inputs, &consumer);
}

static float from_ellipsoid(const float *point, const FLASH_OR_RAM float *mean, const FLASH_OR_RAM float *triangle)
{
    float away[AXES], total = 0.0f;
%% set loop_over = "UNROLLED" if unrolled else "LOOPED"
    ${loop_over}(row, AXES, {
        float sum = 0.0f;
        away[row] = point[row] - mean[row];
        ${loop_over}(column, row + 1, sum = multiply_add(*triangle++, away[column], sum));
        total = multiply_add(sum, sum, total);
    });
    return total;
}

static float from_sphere(const float *point, const FLASH_OR_RAM float *mean, int nodes)
{
    float parts[4] = {0.0f};
    for (; nodes >= 4; nodes -= 4, point += 4, mean += 4) {
        UNROLLED(part, 4, {
            const float away = point[part] - mean[part];
            parts[part] = multiply_add(away, away, parts[part]);
        });
    }
    for (; nodes > 0; nodes--, point++, mean++) {
        const float away = *point - *mean;
        parts[0] += away * away;
    }
    return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

struct nearest {
    float ${"*point" if window else "point[MOST_NODES]"}; /* the nodes, as the mixture scales them */
    float squared; /* the distance, without the cluster's offset */
    int cluster;
};

static float mixture_score(const FLASH struct mixtures *member, const FLASH_OR_RAM float *mixture, const float *nodes,
    struct nearest *nearest)
{
    const FLASH_OR_RAM float *center = mixture + CENTER_OF(member), *scale = mixture + SCALE_OF(member);
    float least = 0.0f;
    for (int node = 0; node < member->nodes; node++) {
        nearest->point[node] = within((nodes[node] - center[node]) * scale[node], FARTHEST_POINT);
    }
    nearest->squared = 0.0f;
    nearest->cluster = 0;
    for (int cluster = 0; cluster < member->clusters; cluster++) {
        const FLASH_OR_RAM float *mean = mixture + MEAN_OF(member, cluster);
%% if axes and any_spheres
        const float squared = member->ellipsoids
            ? from_ellipsoid(nearest->point, mean, mixture + TRIANGLE_OF(member, cluster))
            : from_sphere(nearest->point, mean, member->nodes);
%% elif axes
        const float squared = from_ellipsoid(nearest->point, mean, mixture + TRIANGLE_OF(member, cluster));
%% else
        const float squared = from_sphere(nearest->point, mean, member->nodes);
%% endif
        const float distance = squared + mixture[OFFSETS_OF(member) + cluster];
        if (cluster == 0 || distance < least) {
            least = distance;
            nearest->squared = squared;
            nearest->cluster = cluster;
        }
    }
    return mixture[0] * logf(least) + mixture[1];
}

/* A mixture's score, from the squared distances to its clusters. */
static float score_distances(const FLASH struct mixtures *member, const FLASH_OR_RAM float *mixture, const float *squares)
{
    float least = squares[0] + mixture[OFFSETS_OF(member)];
    for (int cluster = 1; cluster < member->clusters; cluster++) {
        const float distance = squares[cluster] + mixture[OFFSETS_OF(member) + cluster];
        least = distance < least ? distance : least;
    }
    return mixture[0] * logf(least) + mixture[1];
}

/* The lower of two scores: the trained mixture's plus `faded`, and a later mixture's less `raised`. */
static float lower_score(int index, const encoded_type *inputs, const FLASH_OR_RAM float *later, float faded,
    float raised)
{
    const FLASH struct mixtures *member = &mixtures_members[index];
%% if window
    struct consumer consumer;
%% if learns
    consumer.nodes = 0;
%% endif
    consumer.member = member;
    consumer.mixtures[0] = member->trained;
    consumer.mixtures[1] = later;
    consumer.n_mixtures = later == consumer.mixtures[0] ? 1 : 2;
    CLEAR(float, consumer.squares[0], ${most_clusters});
    CLEAR(float, consumer.squares[1], ${most_clusters});
    run_layer(index, inputs, &consumer);
    const float first = score_distances(member, member->trained, consumer.squares[0]) + faded;
    if (consumer.n_mixtures == 1) {
        return first;
    }
    const float second = score_distances(member, later, consumer.squares[1]) - raised;
%% else
    struct nearest nearest;
    float nodes[MOST_NODES];
    mixtures_nodes(index, inputs, nodes);
    const float first = mixture_score(member, member->trained, nodes, &nearest) + faded;
    if (later == (const FLASH_OR_RAM float *)member->trained) {
        return first;
    }
    const float second = mixture_score(member, later, nodes, &nearest) - raised;
%% endif
    return second < first ? second : first;
}

static void mixtures_run(int index, const feature_type *features, const encoded_type *inputs, float *outputs)
{
    (void)features;
    outputs[0] = lower_score(index, inputs, mixtures_members[index].latest, 0.0f, 0.0f);
}
