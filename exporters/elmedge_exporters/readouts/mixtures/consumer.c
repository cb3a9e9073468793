/* ---- Members that measure the distance to the nearest cluster of healthy rows ---- */

#define FARTHEST_POINT ${float_literal(farthest)}
#define MOST_NODES ${most_nodes}

struct mixtures {
    const FLASH float *trained, *latest; /* the same mixture, until the model has been updated */
    table_int16 clusters, nodes, ellipsoids;
};

/* A mixture is one array: a gain and a bias, and then these. */
#define CENTER_OF(member) 2
#define SCALE_OF(member) (2 + (member)->nodes)
#define OFFSETS_OF(member) (2 + 2 * (member)->nodes)
#define MEAN_OF(member, cluster) (OFFSETS_OF(member) + (member)->clusters + (int32_t)(cluster) * (member)->nodes)

/* An ellipsoid also has a triangle: the inverse of its covariance's Cholesky factor, row after row. */
#define AXES ${axes}
#define TRIANGLE ((int32_t)AXES * (AXES + 1) / 2)
#define TRIANGLE_OF(member, cluster) (MEAN_OF(member, (member)->clusters) + (cluster) * TRIANGLE)

static float within(float value, float limit)
{
    return value > limit ? limit : value < -limit ? -limit : value;
}

%% if window
/* A window has many nodes, so they are not kept. Each block is added to the distances as it comes. */
struct consumer {
%% if learns
    float *nodes; /* but for learning, which needs them all, they are written here. Otherwise it is NULL */
%% endif
    const FLASH struct mixtures *member;
    const FLASH_OR_RAM float *mixtures[2];
    int n_mixtures;
    float squares[2][${most_clusters}]; /* from each mixture's clusters */
};

/* Takes `count` of a layer's nodes, from node number `first` on. */
NOINLINE void consume(struct consumer *consumer, int first, const float *nodes, int count)
{
    const FLASH struct mixtures *member = consumer->member;
%% if learns
    if (consumer->nodes) {
        for (int node = 0; node < count; node++) {
            consumer->nodes[first + node] = nodes[node];
        }
        return;
    }
%% endif
    for (int which = 0; which < consumer->n_mixtures; which++) {
        for (int done = 0; done < count; done += ${block}) {
            const FLASH_OR_RAM float *mixture = consumer->mixtures[which] + first + done;
            const FLASH_OR_RAM float *center = mixture + CENTER_OF(member), *scale = mixture + SCALE_OF(member);
            const FLASH_OR_RAM float *mean = mixture + MEAN_OF(member, 0);
            const int size = count - done < ${block} ? count - done : ${block};
            float point[${block}];
            for (int node = 0; node < size; node++) {
                point[node] = within((nodes[done + node] - center[node]) * scale[node], FARTHEST_POINT);
            }
            for (int cluster = 0; cluster < member->clusters; cluster++, mean += member->nodes) {
                float squared = 0.0f;
                for (int node = 0; node < size; node++) {
                    const float away = point[node] - mean[node];
                    squared = multiply_add(away, away, squared);
                }
                consumer->squares[which][cluster] += squared;
            }
        }
    }
}
%% else
struct consumer {
    float *nodes;
};

/* Takes `count` of a layer's nodes, from node number `first` on. */
INLINE void consume(struct consumer *consumer, int first, const float *nodes, int count)
{
    for (int node = 0; node < count; node++) {
        consumer->nodes[first + node] = nodes[node];
    }
}
%% endif
