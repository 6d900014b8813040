// Neighbour search, and the pairs of neighbours.
#include "kernels/cuda/launch.cuh"
#include "kernels/neighbors/grid.h"
#include "kernels/neighbors/nlist.h"
#include "kernels/neighbors/write_edge.h"

struct Choosing {
    NeighborSearch search;
    double *squares; // room for each centre's nearest
    int32_t *points;
};

static __global__ void choose_kernel(Choosing op, size_t centres) {
    const NeighborSearch *search = &op.search;
    const Cells *cells = &search->cells;
    const int limit = search->rule.max_neighbors;
    const double search_radius = search->rule.search_radius * search->rule.search_radius;
    FOR_EACH_THREAD(centre, centres) {
        int atom = search->first_atom + (int)centre, home = cells->atom_point[atom];
        const double x = cells->x[home], y = cells->y[home], z = cells->z[home];
        double *squares = op.squares + centre * limit;
        int32_t *points = op.points + centre * limit;
        int32_t runs[MAX_RUNS][2];
        int count = 0, within = 0, too_close = -1;
        for (int run = 0, run_count = list_runs(cells, atom, runs); run < run_count; run++)
            for (int point = runs[run][0]; point < runs[run][1]; point++) {
                double dx = cells->x[point] - x, dy = cells->y[point] - y, dz = cells->z[point] - z;
                double square = dx * dx + dy * dy + dz * dz;
                if (square > search_radius || point == home)
                    continue;
                if (square < MIN_DISTANCE * MIN_DISTANCE && too_close < 0)
                    too_close = cells->point_atom[point];
                within++;
                count = insert_nearest(squares, points, count, limit, square, point);
            }
        search->counts[centre].too_close = too_close;
        search->counts[centre].truncated = within > limit;
        search->counts[centre].edges = pick_edges(search, atom, points, count, true,
                                                  search->nlist + centre * search->nlist_stride,
                                                  &search->counts[centre].truncated);
    }
}

void cuda_choose_edges(Stream *stream, const NeighborSearch *search) {
    PoolMark mark = stream_mark(stream);
    size_t room = (size_t)search->centres * search->rule.max_neighbors;
    Choosing op = {*search,
                   static_cast<double *>(stream_device(stream, NULL, room, sizeof(double))),
                   static_cast<int32_t *>(stream_device(stream, NULL, room, sizeof(int32_t)))};
    launch(stream, choose_kernel, op, search->centres);
    stream_rewind(stream, mark);
}

static __global__ void write_kernel(NeighborSearch search, size_t threads) {
    FOR_EACH_THREAD(thread, threads) {
        int centre = (int)(thread / WARP);
        for (int place = (int)(thread % WARP); place < search.counts[centre].edges; place += WARP)
            write_edge(&search, centre, place);
    }
}

void cuda_write_edges(Stream *stream, const NeighborSearch *search) {
    launch(stream, write_kernel, *search, (size_t)search->centres * WARP);
}

// One warp writes the pairs whose j is its row.
static __global__ void pairs_kernel(Pairs op, size_t threads) {
    FOR_EACH_THREAD(thread, threads) {
        const int row = (int)(thread / WARP), own = (int)(thread % WARP);
        const int segment = op.owner[row] - op.owner_base;
        const int first = op.segments.first[segment] - op.segments.base;
        const int end = op.segments.first[segment + 1] - op.segments.base;
        const int place = row - first, start = op.unordered ? row : first;
        const int at = op.first_pair[segment] + place * (end - first) -
                       (op.unordered ? place * (place - 1) / 2 : 0);
        if (own == 0)
            op.row_first[row] = at;
        if (own == 0 && row == op.vectors.rows - 1)
            op.row_first[row + 1] = at + end - start;
        const float *a = matrix_row(op.vectors, row);
        for (int k = start + own; k < end; k += WARP) {
            const float *b = matrix_row(op.vectors, k);
            const float dot = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
            const int pair = at + (k - start), types = op.types[row] + op.types[k];
            const int low = op.unordered ? MIN(op.types[row], op.types[k]) : op.types[row];
            op.dots.data[pair] = dot;
            op.weighted_dots.data[pair] = op.unordered && k != row ? 2 * dot : dot;
            op.both_switches.data[pair] =
                *matrix_row(op.switches, row) * *matrix_row(op.switches, k);
            op.left[pair] = row;
            op.right[pair] = k;
            op.key[pair] = low * op.type_count + (types - low);
        }
    }
}

void cuda_pairs(Stream *stream, const Pairs *op) {
    launch(stream, pairs_kernel, *op, (size_t)op->vectors.rows * WARP);
}
