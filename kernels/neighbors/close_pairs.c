#include "kernels/neighbors/close_pairs.h"

#include "base/util.h"
#include "kernels/neighbors/cells.h"
#include "kernels/neighbors/grid.h"

// Bins much smaller than this would wrap around onto each other, and gain nothing.
#define LEAST_BIN_WIDTH 1.0

// `numbers` goes from the cells' atoms to the frame's.
static AtomPair find_closest(const Cells *cells, int atoms, const int32_t *numbers,
                             double distance) {
    AtomPair pair = {.distance = INFINITY};
    double least = distance * distance;
    for (int atom = 0; atom < atoms; atom++) {
        int32_t runs[MAX_RUNS][2];
        const int centre_point = cells->atom_point[atom];
        for (int run = list_runs(cells, atom, runs); run-- > 0;)
            for (int point = runs[run][0]; point < runs[run][1]; point++) {
                double x = cells->x[point] - cells->x[centre_point],
                       y = cells->y[point] - cells->y[centre_point];
                double z = cells->z[point] - cells->z[centre_point], square = x * x + y * y + z * z;
                if (square >= least || point == centre_point)
                    continue;
                int other = cells->point_atom[point];
                least = square;
                pair = (AtomPair){.distance = sqrt(square),
                                  .atoms = {numbers[MIN(atom, other)], numbers[MAX(atom, other)]}};
            }
    }
    return pair;
}

static AtomPair search_frame(Stream *stream, MemoryPool *pool, const Span *span, int frame,
                             double distance) {
    const Array *coord = span_array(span, "coord"), *box = span_array(span, "box");
    double *coordinates = stream_host(stream, pool, 3 * (size_t)span->atoms, sizeof(double)),
           cell[9];
    int32_t *numbers = stream_host(stream, pool, 2 * (size_t)span->atoms, sizeof(int32_t));
    if (!coord || (span->periodic && !box))
        STREAM_FAIL(stream, "the frame has no coordinates or no cell");
    if (stream->failed || !coord)
        return (AtomPair){0};
    FrameGeometry geometry = {.atoms = span->atoms,
                              .types = span_types(span, frame),
                              .coordinates = coordinates,
                              .box = span->periodic && box ? cell : NULL,
                              .number = numbers};
    numbers_to_double(coord->type, coord->data, frame * coord->width, coord->width, coordinates);
    if (geometry.box)
        numbers_to_double(box->type, box->data, 9 * (size_t)frame, 9, cell);
    int32_t *real_atoms = numbers + span->atoms;
    int atoms = 0, culprit = 0;
    for (int i = 0; i < span->atoms; i++)
        if (geometry.types[i] >= 0)
            real_atoms[numbers[i] = atoms++] = i;
    Cells cells =
        cells_build(stream, pool, &geometry, 1, atoms, MAX(distance, LEAST_BIN_WIDTH), &culprit);
    return stream->failed ? (AtomPair){0} : find_closest(&cells, atoms, real_atoms, distance);
}

const AtomPair *close_pairs_find(const Span *span, double distance, Arena *arena, Error *error) {
    AtomPair *pairs = ARENA_ARRAY(arena, AtomPair, span->frames, error);
    Backend backend = cpu_backend(cpu_best_level());
    Stream stream;
    MemoryPool pool;
    backend.arena_bytes = 64 * KIB;
    stream_init(&stream, &backend, arena->budget);
    pool_init(&pool, &backend, arena->budget);
    stream_enter(&stream);
    for (int frame = 0; pairs && frame < span->frames; frame++) {
        pairs[frame] = search_frame(&stream, &pool, span, frame, distance);
        pool_reset(&pool, SIZE_MAX);
        if (stream.failed) {
            *error = stream.error;
            span_prefix_error(span, frame, error);
            pairs = NULL;
        }
    }
    pool_reset(&pool, 0);
    stream_close(&stream);
    return pairs;
}
