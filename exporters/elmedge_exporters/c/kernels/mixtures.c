/* ---- Members that measure the distance to the nearest cluster of healthy rows ---- */

#define MOST_NODES ${most_nodes}
#define AXES ${axes} /* of every ellipsoid */
#define TRIANGLE ((int32_t)AXES * (AXES + 1) / 2)
#define FARTHEST_POINT ${farthest}

struct mixtures {
    const FLASH float *trained, *latest; /* the same mixture, until the model has been updated */
    int16_t clusters, nodes, shaped;
};

/* A mixture is one array: a gain and a bias, and then these. An ellipsoid's triangle is the inverse of its
 * covariance's Cholesky factor, row after row. Spheres have none. */
#define CENTER_OF(member) 2
#define SCALE_OF(member) (2 + (member)->nodes)
#define OFFSETS_OF(member) (2 + 2 * (member)->nodes)
#define MEAN_OF(member, cluster) (OFFSETS_OF(member) + (member)->clusters + (int32_t)(cluster) * (member)->nodes)
#define TRIANGLE_OF(member, cluster) (MEAN_OF(member, (member)->clusters) + (cluster) * TRIANGLE)

${tables}

${layers}
static void mixtures_nodes(int index, const float *inputs, float *nodes)
{
${calls}
}

/* While a point fits in an FPU's registers, a weight costs a load and a multiplication. Beyond, it would cost flash. */
#if AXES <= ${most_unrolled}
#define OVER_AXES UNROLLED
#else
#define OVER_AXES
#endif

static float from_ellipsoid(const float *point, const FLASH_OR_RAM float *mean, const FLASH_OR_RAM float *triangle)
{
    float away[AXES], total = 0.0f;
    int row, column;
    OVER_AXES
    for (row = 0; row < AXES; row++) {
        float sum = 0.0f;
        away[row] = point[row] - mean[row];
        OVER_AXES
        for (column = 0; column <= row; column++) sum = multiply_add(*triangle++, away[column], sum);
        total = multiply_add(sum, sum, total);
    }
    return total;
}

static float from_sphere(const float *point, const FLASH_OR_RAM float *mean, int nodes)
{
    float parts[4] = {0.0f};
    int part;
    for (; nodes >= 4; nodes -= 4, point += 4, mean += 4) {
        UNROLLED
        for (part = 0; part < 4; part++) {
            parts[part] = multiply_add(point[part] - mean[part], point[part] - mean[part], parts[part]);
        }
    }
    for (; nodes > 0; nodes--, point++, mean++) parts[0] += (*point - *mean) * (*point - *mean);
    return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

static float within(float value, float limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

struct nearest {
    float point[MOST_NODES]; /* the nodes, as the mixture scales them */
    float squared;           /* the distance, without the cluster's offset */
    int cluster;
};

static float mixture_score(const FLASH struct mixtures *member, const FLASH_OR_RAM float *mixture, const float *nodes, struct nearest *nearest)
{
    const FLASH_OR_RAM float *center = mixture + CENTER_OF(member), *scale = mixture + SCALE_OF(member);
    float least = 0.0f;
    int node, cluster;
    for (node = 0; node < member->nodes; node++) {
        nearest->point[node] = within((nodes[node] - center[node]) * scale[node], FARTHEST_POINT);
    }
    nearest->squared = 0.0f;
    nearest->cluster = 0;
    for (cluster = 0; cluster < member->clusters; cluster++) {
        const FLASH_OR_RAM float *mean = mixture + MEAN_OF(member, cluster);
        const float squared = member->shaped ? from_ellipsoid(nearest->point, mean, mixture + TRIANGLE_OF(member, cluster))
                                             : from_sphere(nearest->point, mean, member->nodes);
        const float distance = squared + mixture[OFFSETS_OF(member) + cluster];
        if (cluster == 0 || distance < least) {
            least = distance;
            nearest->squared = squared;
            nearest->cluster = cluster;
        }
    }
    return mixture[0] * logf(least) + mixture[1];
}

/* The lower of the trained mixture's score plus `faded`, and a later mixture's less `raised`. */
static float lower_score(int index, const float *inputs, const FLASH_OR_RAM float *later, float faded, float raised)
{
    const FLASH struct mixtures *member = &mixtures_members[index];
    struct nearest nearest;
    float nodes[MOST_NODES], first, second;
    mixtures_nodes(index, inputs, nodes);
    first = mixture_score(member, member->trained, nodes, &nearest) + faded;
    if (later == (const FLASH_OR_RAM float *)member->trained) return first;
    second = mixture_score(member, later, nodes, &nearest) - raised;
    return second < first ? second : first;
}

static void mixtures_run(int index, const feature_type *features, const float *inputs, float *outputs)
{
    (void)features;
    outputs[0] = lower_score(index, inputs, mixtures_members[index].latest, 0.0f, 0.0f);
}
