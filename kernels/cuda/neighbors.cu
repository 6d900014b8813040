// Neighbour search. One thread chooses the edges of a centre, and one warp writes them.
#include "kernels/cuda/launch.cuh"
#include "kernels/neighbors/grid.h"
#include "kernels/neighbors/nlist.h"
#include "kernels/neighbors/write_edge.h"

struct ChooseArguments {
    NeighborSearch search;
    double *squares; // with `points`, each centre's nearest so far
    int32_t *points;
};

static __global__ void choose_kernel(ChooseArguments op, size_t centres) {
    const NeighborSearch *search = &op.search;
    const Cells *cells = &search->cells;
    const int limit = search->rule.max_neighbors;
    const double radius_squared = search->rule.search_radius * search->rule.search_radius;
    FOR_EACH_THREAD(centre, centres) {
        int atom = search->first_atom + (int)centre, centre_point = cells->atom_point[atom];
        const double x = cells->x[centre_point], y = cells->y[centre_point],
                     z = cells->z[centre_point];
        double *squares = op.squares + centre * limit;
        int32_t *points = op.points + centre * limit;
        int32_t runs[MAX_RUNS][2];
        int count = 0, within = 0, too_close = -1;
        for (int run = 0, run_count = list_runs(cells, atom, runs); run < run_count; run++)
            for (int point = runs[run][0]; point < runs[run][1]; point++) {
                double dx = cells->x[point] - x, dy = cells->y[point] - y, dz = cells->z[point] - z;
                double square = dx * dx + dy * dy + dz * dz;
                if (square > radius_squared || point == centre_point)
                    continue;
                if (square < MIN_DISTANCE * MIN_DISTANCE && too_close < 0)
                    too_close = cells->point_atom[point];
                within++;
                count = insert_nearest(squares, points, count, limit, square, point);
            }
        search->counts[centre].too_close = too_close;
        search->counts[centre].truncated = within > limit;
        search->counts[centre].edges = fill_nlist_row(search, atom, points, count, true,
                                                      search->nlist + centre * search->nlist_stride,
                                                      &search->counts[centre].truncated);
    }
}

void cuda_choose_edges(Stream *stream, const NeighborSearch *search) {
    PoolMark mark = stream_mark(stream);
    size_t entries = (size_t)search->centres * search->rule.max_neighbors;
    ChooseArguments op = {
        *search, static_cast<double *>(stream_device(stream, NULL, entries, sizeof(double))),
        static_cast<int32_t *>(stream_device(stream, NULL, entries, sizeof(int32_t)))};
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
