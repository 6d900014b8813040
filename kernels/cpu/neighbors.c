// Neighbour search.
#include "kernels/cpu/kernels.h"

// Lists the points within reach of an atom, in the order of the bins, and returns their number.
static int scan(const Search *search, int atom, double *restrict squares,
                int32_t *restrict points) {
    enum { STEP = 128 };
    const Cells *cells = &search->cells;
    const int home = cells->atom_point[atom];
    const double x = cells->x[home], y = cells->y[home], z = cells->z[home];
    const double reach = search->rule.reach * search->rule.reach;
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
            if (home >= first && home < first + length)
                all[home - first] = INFINITY;
            for (int i = 0; i < length; i++) { // without a branch, which would be a coin toss
                squares[count] = all[i];
                points[count] = first + i;
                count += all[i] <= reach;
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

void cpu_choose_edges(Stream *stream, const Search *search) {
    PoolMark mark = stream_mark(stream);
    size_t room = search->cells.most_candidates + 1;
    double *squares = stream_host(stream, NULL, room, sizeof *squares);
    int32_t *points = stream_host(stream, NULL, room, sizeof *points);
    for (int centre = 0; !stream->failed && centre < search->centres; centre++) {
        int atom = search->first_atom + centre;
        int32_t *picks = search->picks + (size_t)centre * search->capacity;
        int count = scan(search, atom, squares, points);
        Found found = {.edges = -1, .touching = -1, .cut = count > search->rule.limit};
        for (int i = 0; i < count; i++)
            if (squares[i] < MIN_DISTANCE * MIN_DISTANCE && found.touching < 0)
                found.touching = search->cells.point_atom[points[i]];
        if (!search->rule.sorted && count <= search->rule.limit)
            found.edges = pick_edges(search, atom, points, count, false, picks, &found.cut);
        if (found.edges < 0) {
            count = keep_nearest(squares, points, count, search->rule.limit);
            found.edges = pick_edges(search, atom, points, count, true, picks, &found.cut);
        }
        search->found[centre] = found;
    }
    stream_rewind(stream, mark);
}

void cpu_write_edges(Stream *stream, const Search *search) {
    const Search op = *search; // a copy, which stores cannot alias
    (void)stream;
    for (int centre = 0; centre < op.centres; centre++)
        for (int place = 0; place < op.found[centre].edges; place++)
            write_edge(&op, centre, place);
}
