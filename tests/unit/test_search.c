// The neighbour search of every backend against trying all pairs and images.
#include "kernels/neighbors/cells.h"
#include "kernels/neighbors/graph.h"
#include "tests/unit/common.h"

#include <stdlib.h>

enum { MOST_ATOMS = 300, MOST_NEIGHBORS = 4000, IMAGES = 4 };
#define RADIUS 4.0

typedef struct {
    int atoms;
    double tame[3 * MOST_ATOMS], tame_box[9]; // in the cell, which is nearly square
    double wild[3 * MOST_ATOMS], wild_box[9]; // the same crystal as people may give it
    bool periodic;
} Crystal;

// Clusters that lie far apart, so that the grid wraps around.
static void make_clusters(Crystal *crystal) {
    *crystal = (Crystal){.atoms = 1 + random_below(MOST_ATOMS)};
    double spread = pow(10, random_between(1, 5));
    double centre[3] = {0};
    for (int i = 0; i < 3 * crystal->atoms; i++) {
        if (i / 3 % 40 == 0)
            centre[i % 3] = random_between(-spread, spread);
        crystal->tame[i] = crystal->wild[i] = centre[i % 3] + random_between(0, 9);
    }
}

static void make_crystal(Crystal *crystal) {
    *crystal = (Crystal){.periodic = true};
    double volume = 1;
    for (int i = 0; i < 3; i++) {
        double length = random_flag() ? random_between(2, 4) : random_between(4, 18);
        crystal->tame_box[4 * (size_t)i] = random_flag() ? length : -length;
        volume *= length;
    }
    crystal->tame_box[3] = random_between(-0.5, 0.5);
    crystal->tame_box[7] = random_between(-0.5, 0.5);
    crystal->atoms = 1 + random_below((int)fmin(volume / 12, 60) + 1);
    memcpy(crystal->wild_box, crystal->tame_box, sizeof crystal->tame_box);
    for (size_t shear = 0; shear < 3; shear++) {
        int times = random_below(9) - 4;
        for (int axis = 0; axis < 3; axis++)
            crystal->wild_box[3 * shear + axis] +=
                times * crystal->wild_box[(shear + 1) % 3 * 3 + axis];
    }
    for (int atom = 0; atom < crystal->atoms; atom++)
        for (int vector = 0; vector < 3; vector++) {
            double fraction = random_below(8) ? random_between(0, 1) : atom ? 1e-2 * atom : 0;
            int cells = random_below(41) - 20;
            for (int axis = 0; axis < 3; axis++) {
                crystal->tame[3 * atom + axis] += fraction * crystal->tame_box[3 * vector + axis];
                crystal->wild[3 * atom + axis] +=
                    (fraction + cells) * crystal->tame_box[3 * vector + axis];
            }
        }
}

typedef struct {
    double distance;
    int atom;
} Neighbor;

static int by_distance(const void *a, const void *b) {
    double difference = ((const Neighbor *)a)->distance - ((const Neighbor *)b)->distance;
    return (difference > 0) - (difference < 0);
}

static int try_all(const Crystal *crystal, int centre, Neighbor *out) {
    int count = 0, side = crystal->periodic ? 2 * IMAGES + 1 : 1;
    for (int image = 0; image < side * side * side; image++)
        for (int atom = 0; atom < crystal->atoms; atom++) {
            const int shift[3] = {image % side - side / 2, image / side % side - side / 2,
                                  image / side / side - side / 2};
            double square = 0;
            for (int axis = 0; axis < 3; axis++) {
                double step = crystal->tame[3 * atom + axis] - crystal->tame[3 * centre + axis];
                for (int vector = 0; vector < 3; vector++)
                    step += shift[vector] * crystal->tame_box[3 * vector + axis];
                square += step * step;
            }
            if (square > 0 && square <= RADIUS * RADIUS)
                out[count++] = (Neighbor){sqrt(square), atom};
        }
    qsort(out, count, sizeof *out, by_distance);
    return count;
}

static void check(Backend *backend, const Crystal *crystal, int limit) {
    static const int32_t TYPES[MOST_ATOMS];
    static Neighbor expected[MOST_NEIGHBORS];
    int32_t numbers[MOST_ATOMS];
    for (int i = 0; i < crystal->atoms; i++)
        numbers[i] = i;
    Stream stream;
    MemoryPool pool;
    stream_init(&stream, backend, NULL);
    pool_init(&pool, backend, NULL);
    stream_enter(&stream);
    FrameGeometry frame = {.atoms = crystal->atoms,
                           .types = TYPES,
                           .coordinates = crystal->wild,
                           .box = crystal->periodic ? crystal->wild_box : NULL,
                           .number = numbers};
    int culprit = -1, too_close[2];
    bool truncated[MOST_ATOMS] = {0};
    Cells cells = cells_build(&stream, &pool, &frame, 1, crystal->atoms, RADIUS, &culprit);
    const double normalizers[NORMALIZER_COLUMNS] = {0, 1, 1, 1, 1};
    EdgeRule rule = {.search_radius = RADIUS,
                     .max_neighbors = limit,
                     .slots = limit,
                     .type_count = 1,
                     .sorted = true,
                     .cutoff = RADIUS,
                     .normalizers = stream_upload(&stream, NULL, normalizers, NORMALIZER_COLUMNS,
                                                  sizeof(double))};
    Graph graph =
        graph_build(&stream, NULL, &cells, &rule, 0, crystal->atoms, too_close, truncated);
    const float *geometry =
        stream_download(&stream, graph.geometry.data, graph.edges, EDGE_COLUMNS * sizeof(float));
    const int32_t *neighbors =
        stream_download(&stream, graph.neighbor, graph.edges, sizeof(int32_t));
    assert_stream_ok(&stream);
    for (int centre = 0; centre < crystal->atoms; centre++) {
        int count = try_all(crystal, centre, expected);
        assert_int_equal(graph_degree(&graph, centre), MIN(count, limit));
        assert_int_equal(truncated[centre], count > limit);
        for (int i = 0; i < MIN(count, limit); i++) {
            size_t edge = graph.host_first[centre] + i;
            assert_near(geometry[edge * EDGE_COLUMNS + EDGE_DISTANCE], expected[i].distance, 1e-6);
            bool tied = false;
            for (int j = 0; j < count; j++)
                tied |= expected[j].atom == neighbors[edge] &&
                        fabs(expected[j].distance - expected[i].distance) < 1e-9;
            assert_true(tied);
        }
    }
    stream_close(&stream);
    pool_reset(&pool, 0);
}

static void check_many(void (*make)(Crystal *)) {
    Backend backends[CPU_LEVEL_COUNT + 1];
    int count = open_backends(backends);
    for (int seed = 0; seed < 40; seed++) {
        Crystal crystal;
        random_seed(seed);
        make(&crystal);
        for (int i = 0; i < count; i++)
            check(&backends[i], &crystal, seed % 2 ? MOST_NEIGHBORS : 7);
    }
}

static void small_skewed_and_left_handed_cells(void **state) {
    (void)state;
    check_many(make_crystal);
}

static void clusters_in_open_space(void **state) {
    (void)state;
    check_many(make_clusters);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_skewed_and_left_handed_cells),
                                       cmocka_unit_test(clusters_in_open_space)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
