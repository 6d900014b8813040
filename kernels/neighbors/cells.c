#include "kernels/neighbors/cells.h"

#include "base/util.h"
#include "kernels/neighbors/grid.h"

#include <string.h>

enum {
    MAX_POINTS = 1 << 30, // so that points and bins have 32-bit numbers
    MAX_IMAGES = 1 << 16, // of one atom
    MAX_IN_BIN = 8192,    // far denser than matter; the search is quadratic in it
    UNBINNED_POINTS = 96, // scanning so few is quicker than visiting bins
};
#define MAX_COORDINATE 1e9   // in Å; float64 still resolves 1e-7 Å there
#define MAX_AXIS_BINS 1e9    // so that a bin's place fits in an int
#define MIN_VOLUME 1e-9      // in Å^3
#define ROUNDING_MARGIN 1e-9 // relative; so that rounding loses no neighbour at the search radius

typedef struct {
    double vectors[3][3];
    double duals[3][3]; // a position's dot product with these gives its fractional coordinates
    double margin[3];   // the search radius, in fractional coordinates
} Lattice;

typedef struct {
    double position[3];
    int32_t atom; // -1 - atom for an image
    int32_t bin;
} Point;

typedef struct {
    Stream *stream;
    double search_radius;
    double *coordinates[3];
    int32_t *point_atom, *bin_first, *atom_point, *atom_frame, *atom_type;
    int points, bins, max_candidates;
} Builder;

static double dot(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

// Shortens each vector by the others until none changes. The lattice stays the same, and a skewed
// cell then needs no more images than a square one.
static void reduce_lattice(double vectors[3][3]) {
    const int max_turns = 100;      // a degenerate cell may never settle
    const double max_share = 0.501; // just over a half, so that ties do not swap back and forth
    for (int turn = 0, changed = 1; changed && turn < max_turns; turn++) {
        changed = 0;
        for (int i = 0; i < 3; i++)
            for (int step = 1; step < 3; step++) {
                const double *other = vectors[(i + step) % 3];
                double share = dot(vectors[i], other) / dot(other, other);
                if (!(fabs(share) > max_share))
                    continue;
                for (int axis = 0; axis < 3; axis++)
                    vectors[i][axis] -= round(share) * other[axis];
                changed = 1;
            }
    }
}

static void find_lattice(Stream *stream, const double *box, double search_radius,
                         Lattice *lattice) {
    memcpy(lattice->vectors, box, sizeof lattice->vectors);
    reduce_lattice(lattice->vectors);
    for (int i = 0; i < 3; i++) {
        const double *a = lattice->vectors[(i + 1) % 3];
        const double *b = lattice->vectors[(i + 2) % 3];
        for (int axis = 0; axis < 3; axis++)
            lattice->duals[i][axis] =
                a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3];
    }
    double volume = dot(lattice->vectors[0], lattice->duals[0]);
    double images = 1;
    for (int i = 0; i < 3; i++) {
        for (int axis = 0; axis < 3; axis++)
            lattice->duals[i][axis] /= volume;
        lattice->margin[i] =
            search_radius * sqrt(dot(lattice->duals[i], lattice->duals[i])) + ROUNDING_MARGIN;
        images *= 2 + 2 * lattice->margin[i];
    }
    if (!(fabs(volume) > MIN_VOLUME))
        STREAM_FAIL(stream,
                    "the cell has no volume; a system in open space needs a file named nopbc");
    else if (!(images <= MAX_IMAGES))
        STREAM_FAIL(stream, "the cell, of %.3g Å^3, is too small or too flat for a cutoff of %g Å",
                    fabs(volume), search_radius);
}

// Counts the atom and its images, and writes them if `out` is given.
static int place_atom(const Lattice *lattice, const double *position, int atom, Point *out) {
    int low[3], high[3];
    double wrapped[3] = {position[0], position[1], position[2]};
    for (int i = 0; i < 3; i++) {
        double fraction = dot(position, lattice->duals[i]);
        double whole = floor(fraction);
        for (int axis = 0; axis < 3; axis++)
            wrapped[axis] -= whole * lattice->vectors[i][axis];
        low[i] = -(int)(lattice->margin[i] + (fraction - whole));
        high[i] = (int)(lattice->margin[i] + 1 - (fraction - whole));
    }
    for (int a = low[0]; out && a <= high[0]; a++)
        for (int b = low[1]; b <= high[1]; b++)
            for (int c = low[2]; c <= high[2]; c++, out++) {
                for (int axis = 0; axis < 3; axis++)
                    out->position[axis] = wrapped[axis] + a * lattice->vectors[0][axis] +
                                          b * lattice->vectors[1][axis] +
                                          c * lattice->vectors[2][axis];
                out->atom = a || b || c ? -1 - atom : atom;
            }
    return (high[0] - low[0] + 1) * (high[1] - low[1] + 1) * (high[2] - low[2] + 1);
}

// Counts the frame's points, and writes them if `out` is given.
static int64_t place_frame(const FrameGeometry *frame, const Lattice *lattice, Point *out) {
    int64_t count = 0;
    for (int i = 0; i < frame->atoms; i++) {
        const double *position = frame->coordinates + 3 * (size_t)i;
        if (frame->types[i] < 0)
            continue;
        if (frame->box)
            count += place_atom(lattice, position, frame->number[i], out ? out + count : NULL);
        else if (out)
            out[count++] = (Point){.position = {position[0], position[1], position[2]},
                                   .atom = frame->number[i]};
        else
            count++;
    }
    return count;
}

static void check_lengths(Stream *stream, const FrameGeometry *frame) {
    for (size_t i = 0; i < 3 * (size_t)frame->atoms; i++)
        if (!(fabs(frame->coordinates[i]) <= MAX_COORDINATE) && frame->types[i / 3] >= 0)
            STREAM_FAIL(stream, "atom %zu has the coordinate %g; the limit is %g Å", i / 3,
                        frame->coordinates[i], MAX_COORDINATE);
    for (int i = 0; frame->box && i < 9; i++)
        if (!(fabs(frame->box[i]) <= MAX_COORDINATE))
            STREAM_FAIL(stream, "the cell has the length %g; the limit is %g Å", frame->box[i],
                        MAX_COORDINATE);
}

// A few bins for each point, so that memory follows the atoms and not the volume.
static int64_t most_bins(int64_t points) {
    return points <= UNBINNED_POINTS ? 1 : 4 * points;
}

static void lay_out_grid(Grid *grid, const Point *points, int count, double search_radius) {
    grid->bins_per_length =
        count <= UNBINNED_POINTS ? 0 : 1 / (search_radius * (1 + ROUNDING_MARGIN));
    for (int axis = 0; axis < 3; axis++) {
        double low = count ? points[0].position[axis] : 0, high = low;
        for (int i = 1; i < count; i++) {
            low = MIN(low, points[i].position[axis]);
            high = MAX(high, points[i].position[axis]);
        }
        grid->origin[axis] = low;
        grid->bins[axis] = (int)MIN((high - low) * grid->bins_per_length + 1, MAX_AXIS_BINS);
        grid->stored[axis] = grid->bins[axis];
    }
    // The axes shrink at different rates, so that a diagonal row of atoms still spreads over bins.
    for (int *stored = grid->stored;
         (double)stored[0] * stored[1] * stored[2] > (double)most_bins(count);) {
        int axis = stored[0] >= MAX(stored[1], stored[2]) ? 0 : stored[1] >= stored[2] ? 1 : 2;
        stored[axis] -= DIVIDE_UP(stored[axis], 4 + axis);
    }
}

static void sort_into_bins(Builder *builder, Grid *grid, Point *points, int count) {
    int bins = grid->stored[0] * grid->stored[1] * grid->stored[2];
    int32_t *first = builder->bin_first;
    grid->first_bin = builder->bins;
    memset(first + grid->first_bin, 0, bins * sizeof *first);
    for (Point *point = points; point < points + count; point++) {
        point->bin = grid_bin(grid, grid_place(grid, 0, point->position[0]),
                              grid_place(grid, 1, point->position[1]),
                              grid_place(grid, 2, point->position[2]));
        first[point->bin]++;
    }
    int fullest = 0;
    for (int end = builder->bins + bins; builder->bins < end; builder->bins++) {
        fullest = MAX(fullest, first[builder->bins]);
        first[builder->bins] = builder->points += first[builder->bins];
    }
    for (int i = count; i--;) {
        int at = --first[points[i].bin];
        for (int axis = 0; axis < 3; axis++)
            builder->coordinates[axis][at] = points[i].position[axis];
        builder->point_atom[at] = MAX(points[i].atom, -1 - points[i].atom);
        if (points[i].atom >= 0)
            builder->atom_point[points[i].atom] = at;
    }
    if (fullest > MAX_IN_BIN)
        STREAM_FAIL(builder->stream,
                    "more than %d atoms lie in a cube of %g Å; are the lengths in Å?", MAX_IN_BIN,
                    builder->search_radius);
    else
        builder->max_candidates = MAX(builder->max_candidates, MIN(count, MAX_RUNS * fullest));
}

static void add_frame(Builder *builder, const FrameGeometry *frame, int number,
                      const Lattice *lattice, Point *points, Grid *grid) {
    int count = (int)place_frame(frame, lattice, points);
    lay_out_grid(grid, points, count, builder->search_radius);
    sort_into_bins(builder, grid, points, count);
    grid->first_atom_type = frame->atoms ? MAX(frame->types[0], 0) : 0;
    for (int i = 0; i < frame->atoms; i++)
        if (frame->types[i] >= 0) {
            builder->atom_frame[frame->number[i]] = number;
            builder->atom_type[frame->number[i]] = frame->types[i];
        }
}

static Cells upload(Builder *builder, MemoryPool *pool, const Grid *grids, int frames, int atoms) {
    Stream *stream = builder->stream;
    size_t points = builder->points;
    builder->bin_first[builder->bins] = builder->points;
    return (Cells){
        .x = stream_upload(stream, pool, builder->coordinates[0], points, sizeof(double)),
        .y = stream_upload(stream, pool, builder->coordinates[1], points, sizeof(double)),
        .z = stream_upload(stream, pool, builder->coordinates[2], points, sizeof(double)),
        .point_atom = stream_upload(stream, pool, builder->point_atom, points, sizeof(int32_t)),
        .bin_first =
            stream_upload(stream, pool, builder->bin_first, builder->bins + 1, sizeof(int32_t)),
        .grids = stream_upload(stream, pool, grids, frames, sizeof(Grid)),
        .atom_point = stream_upload(stream, pool, builder->atom_point, atoms, sizeof(int32_t)),
        .atom_frame = stream_upload(stream, pool, builder->atom_frame, atoms, sizeof(int32_t)),
        .atom_type = stream_upload(stream, pool, builder->atom_type, atoms, sizeof(int32_t)),
        .max_candidates = builder->max_candidates};
}

Cells cells_build(Stream *stream, MemoryPool *pool, const FrameGeometry *frames, int frame_count,
                  int atoms, double search_radius, int *culprit) {
    PoolMark mark = stream_mark(stream);
    Lattice *lattices = stream_host(stream, NULL, frame_count, sizeof *lattices);
    int64_t total = 0, bins = 1, largest = 0;
    for (int i = 0; i < frame_count && !stream->failed; i++) {
        check_lengths(stream, &frames[i]);
        if (frames[i].box)
            find_lattice(stream, frames[i].box, search_radius, &lattices[i]);
        int64_t count = stream->failed ? 0 : place_frame(&frames[i], &lattices[i], NULL);
        total += count;
        bins += most_bins(count);
        largest = MAX(largest, count);
        if (MAX(total, bins) > MAX_POINTS)
            STREAM_FAIL(stream,
                        "too many periodic images: the cell is very thin for so many atoms");
        if (stream->failed)
            *culprit = i;
    }

    Builder builder = {.stream = stream, .search_radius = search_radius};
    for (int axis = 0; axis < 3; axis++)
        builder.coordinates[axis] = stream_host(stream, NULL, total, sizeof(double));
    builder.point_atom = stream_host(stream, NULL, total, sizeof(int32_t));
    builder.bin_first = stream_host(stream, NULL, bins, sizeof(int32_t));
    builder.atom_point = stream_host(stream, NULL, atoms, sizeof(int32_t));
    builder.atom_frame = stream_host(stream, NULL, atoms, sizeof(int32_t));
    builder.atom_type = stream_host(stream, NULL, atoms, sizeof(int32_t));
    Grid *grids = stream_host(stream, NULL, frame_count, sizeof *grids);
    Point *points = stream_host(stream, NULL, largest, sizeof *points);
    for (int i = 0; i < frame_count && !stream->failed; i++) {
        add_frame(&builder, &frames[i], i, &lattices[i], points, &grids[i]);
        if (stream->failed)
            *culprit = i;
    }
    Cells cells = stream->failed ? (Cells){0} : upload(&builder, pool, grids, frame_count, atoms);
    stream_rewind(stream, mark);
    return cells;
}
