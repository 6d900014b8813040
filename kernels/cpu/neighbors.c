// Neighbour search.
#include "kernels/cpu/kernels.h"
#include "kernels/neighbors/grid.h"
#include "kernels/neighbors/nlist.h"
#include "kernels/neighbors/write_edge.h"

// Lists the points within the search radius of an atom, in the order of the bins, and returns their
// number.
static int scan(const NeighborSearch *search, int atom, double *restrict squares,
                int32_t *restrict points) {
    enum { STEP = 128 }; // distances at once, in a loop that the compiler vectorises
    const Cells *cells = &search->cells;
    const int centre_point = cells->atom_point[atom];
    const double x = cells->x[centre_point], y = cells->y[centre_point], z = cells->z[centre_point];
    const double radius_squared = search->rule.search_radius * search->rule.search_radius;
    int32_t runs[MAX_RUNS][2];
    int count = 0;
    for (int run = 0, run_count = list_runs(cells, atom, runs); run < run_count; run++)
        for (int first = runs[run][0]; first < runs[run][1]; first += STEP) {
            double all[STEP];
            const double *xs = cells->x + first, *ys = cells->y + first, *zs = cells->z + first;
            int length = MIN(STEP, runs[run][1] - first);
            for (int i = 0; i < length; i++)
                all[i] = (xs[i] - x) * (xs[i] - x) + (ys[i] - y) * (ys[i] - y) +
                         (zs[i] - z) * (zs[i] - z);
            if (centre_point >= first && centre_point < first + length)
                all[centre_point - first] = INFINITY;
            for (int i = 0; i < length; i++) { // without a branch, which would be mispredicted
                squares[count] = all[i];
                points[count] = first + i;
                count += all[i] <= radius_squared;
            }
        }
    return count;
}

static int keep_nearest(double *squares, int32_t *points, int count, int limit) {
    int kept = 0;
    for (int i = 0; i < count; i++)
        kept = insert_nearest(squares, points, kept, limit, squares[i], points[i]);
    return kept;
}

void cpu_choose_edges(Stream *stream, const NeighborSearch *search) {
    PoolMark mark = stream_mark(stream);
    size_t capacity = search->cells.max_candidates + 1; // scan writes one past the last
    double *squares = stream_host(stream, NULL, capacity, sizeof *squares);
    int32_t *points = stream_host(stream, NULL, capacity, sizeof *points);
    for (int centre = 0; !stream->failed && centre < search->centres; centre++) {
        int atom = search->first_atom + centre;
        int32_t *nlist = search->nlist + (size_t)centre * search->nlist_stride;
        int count = scan(search, atom, squares, points);
        NeighborCount counts = {
            .edges = -1, .too_close = -1, .truncated = count > search->rule.max_neighbors};
        for (int i = 0; i < count; i++)
            if (squares[i] < MIN_DISTANCE * MIN_DISTANCE && counts.too_close < 0)
                counts.too_close = search->cells.point_atom[points[i]];
        // Sorting is slow, and is needed only if it is asked for or some neighbours must go.
        if (!search->rule.sorted && count <= search->rule.max_neighbors)
            counts.edges =
                fill_nlist_row(search, atom, points, count, false, nlist, &counts.truncated);
        if (counts.edges < 0) {
            count = keep_nearest(squares, points, count, search->rule.max_neighbors);
            counts.edges =
                fill_nlist_row(search, atom, points, count, true, nlist, &counts.truncated);
        }
        search->counts[centre] = counts;
    }
    stream_rewind(stream, mark);
}

void cpu_write_edges(Stream *stream, const NeighborSearch *search) {
    const NeighborSearch op = *search; // a copy, which stores cannot alias
    (void)stream;
    for (int centre = 0; centre < op.centres; centre++)
        for (int place = 0; place < op.counts[centre].edges; place++)
            write_edge(&op, centre, place);
}
