#include "stats/neighbors/frame_neighbors.h"

#include "base/util.h"
#include "kernels/neighbors/cells.h"
#include "kernels/neighbors/environment_matrix.h"

#include <stdlib.h>

#define ROUNDING 1e-12 // of a square root, squared again, and to spare

enum { BLOCK_ATOMS = 512, MOST_BLOCKS = 1024 };

typedef struct {
    const NeighborCounter *counter;
    const Span *span;
    int frame, atoms;
    const int32_t *original; // each atom's number in the frame, where padding counts
    Cells cells;
    int block_atoms;
    NeighborStat **block_stats; // one for each block
    pthread_mutex_t lock;
    bool failed;
    Error *error;
} FrameWork;

typedef struct {
    double square, vector[3];
    int type, atom;
} Neighbor;

static int by_distance(const void *a, const void *b) {
    double difference = ((const Neighbor *)a)->square - ((const Neighbor *)b)->square;
    return (difference > 0) - (difference < 0);
}

// Ranks the pair of the atom and its nearest neighbour, among those that do not come before it.
static void note_nearest(NeighborStat *stat, const FrameWork *work, int atom, const Neighbor *all,
                         int count) {
    const Neighbor *nearest = NULL;
    double last =
        stat->closest_count < CLOSEST_PAIRS ? INFINITY : stat->closest[CLOSEST_PAIRS - 1].distance;
    for (const Neighbor *each = all; each < all + count; each++)
        if (each->square <= last * last * (1 + ROUNDING) && each->atom >= atom &&
            (!nearest || each->square < nearest->square))
            nearest = each;
    if (!nearest)
        return;
    const ClosePair pair = {.distance = sqrt(nearest->square),
                            .system = work->span->system,
                            .frame = work->span->first_frame + work->frame,
                            .atoms = {work->original[atom], work->original[nearest->atom]},
                            .name = work->span->name};
    neighbor_stat_rank_pair(stat, &pair);
}

// Returns whether the cutoff's slots are too few.
static bool count_within(const Cutoff *within, CutoffResult *result, int *counts,
                         const Neighbor *all, int count) {
    const double limit = within->cutoff * within->cutoff;
    int total = 0;
    for (const Neighbor *each = all; each < all + count; each++) {
        counts[each->type] += each->square < limit;
        total += each->square < limit;
    }
    bool crowded = within->slots && total > within->slots;
    for (const Neighbor *each = all; each < all + count; each++) {
        result->most_of_type[each->type] =
            MAX(result->most_of_type[each->type], counts[each->type]);
        crowded |= within->type_slots && counts[each->type] > within->type_slots[each->type];
        counts[each->type] = 0;
    }
    result->most = MAX(result->most, total);
    result->neighbors += total;
    return crowded;
}

// If `crowded`, the neighbours must be sorted.
static void sum_environment(const Cutoff *within, EnvironmentSums *sums, const bool *excluded,
                            int *counts, const Neighbor *all, int count, bool crowded) {
    EnvironmentSums own = {0};
    count = crowded ? MIN(count, within->slots) : count;
    for (const Neighbor *each = all; each < all + count; each++) {
        if (each->square >= within->cutoff * within->cutoff ||
            (within->type_slots && counts[each->type]++ >= within->type_slots[each->type]) ||
            (excluded && excluded[each->type]))
            continue;
        double distance = sqrt(each->square);
        EnvironmentRow row = environment_row(
            distance, polynomial_switch(distance, within->smooth_from, within->cutoff),
            within->protection);
        own.radial += row.radial;
        own.radial_squares += row.radial * row.radial;
        own.angular += row.angular * (each->vector[0] + each->vector[1] + each->vector[2]);
        own.angular_squares += row.angular * row.angular * each->square;
    }
    for (const Neighbor *each = all; within->type_slots && each < all + count; each++)
        counts[each->type] = 0;
    environment_sums_add(sums, own);
}

static void add_atom(int *counts, NeighborStat *stat, const FrameWork *work, int atom,
                     Neighbor *all, int count) {
    const NeighborCounter *counter = work->counter;
    const size_t type = work->cells.atom_type[atom];
    stat->atoms++;
    stat->type_atoms[type]++;
    note_nearest(stat, work, atom, all, count);
    for (int i = 0; i < counter->cutoff_count; i++) {
        const Cutoff *within = &counter->cutoffs[i];
        bool crowded = count_within(within, &stat->cutoffs[i], counts, all, count);
        if (within->with_sums && crowded)
            qsort(all, count, sizeof *all, by_distance);
        if (within->with_sums)
            sum_environment(within, &stat->cutoffs[i].sums[type],
                            within->excluded ? within->excluded + type * counter->type_count : NULL,
                            counts, all, count, crowded);
    }
}

// The CPU backend's memory is the host's, so its neighbour list is read in place, and measured in
// float64.
static void add_block(void *argument, int block, Worker *worker) {
    FrameWork *work = argument;
    FrameWorkspace *workspace = engine_workspace(work->counter->engine, worker);
    Stream *stream = &workspace->stream;
    const Cells *cells = &work->cells;
    const int room = cells->max_candidates;
    PoolMark mark = stream_mark(stream);
    NeighborCount found;
    NeighborSearch search = {.cells = *cells,
                             .rule = {.search_radius = work->counter->largest_cutoff,
                                      .max_neighbors = room,
                                      .slots = room},
                             .centres = 1,
                             .nlist = stream_host(stream, NULL, room, sizeof(int32_t)),
                             .counts = &found};
    Neighbor *all = stream_host(stream, NULL, room, sizeof *all);
    for (int atom = block * work->block_atoms;
         atom < MIN(work->atoms, (block + 1) * work->block_atoms) && !stream->failed; atom++) {
        search.first_atom = atom;
        found.edges = 0;
        // Not run_choose_edges: this list stores no empty slots, so MAX_SLOTS does not bind it.
        stream->backend->run.choose_edges(stream, &search);
        for (int i = 0, home = cells->atom_point[atom]; i < found.edges; i++) {
            int point = search.nlist[i], other = cells->point_atom[point];
            double x = cells->x[point] - cells->x[home], y = cells->y[point] - cells->y[home];
            double z = cells->z[point] - cells->z[home];
            all[i] = (Neighbor){.square = x * x + y * y + z * z,
                                .vector = {x, y, z},
                                .type = cells->atom_type[other],
                                .atom = other};
        }
        add_atom(workspace->own, work->block_stats[block], work, atom, all, found.edges);
    }
    workspace_end_task(workspace, mark);
    if (!stream->failed)
        return;
    pthread_mutex_lock(&work->lock);
    work->failed = true;
    *work->error = stream->error;
    pthread_mutex_unlock(&work->lock);
}

// Blocks have sums of their own, which are added in order, so that the threads change nothing.
static bool add_blocks(FrameWork *work, NeighborStat *stat, Arena *arena, Worker *worker) {
    NeighborStat *block_stats[MOST_BLOCKS];
    block_stats[0] = stat;
    work->block_stats = block_stats;
    work->block_atoms = MAX(BLOCK_ATOMS, DIVIDE_UP(work->atoms, MOST_BLOCKS));
    const int blocks = DIVIDE_UP(work->atoms, work->block_atoms);
    bool ok = true;
    for (int i = 1; ok && i < blocks; i++)
        ok = (block_stats[i] =
                  neighbor_stat_new(stat->type_count, stat->cutoff_count, arena, work->error));
    if (ok)
        worker_share(worker, blocks, add_block, work);
    for (int i = 1; ok && i < blocks; i++)
        neighbor_stat_add(stat, block_stats[i]);
    work->block_stats = NULL;
    return ok && !work->failed;
}

bool frame_neighbors_add(const NeighborCounter *counter, NeighborStat *stat, const Span *span,
                         int frame, const int32_t *numbers, Worker *worker, Error *error) {
    FrameWorkspace *workspace = engine_workspace(counter->engine, worker);
    Stream *stream = &workspace->stream;
    const Array *coord = span_array(span, "coord"), *cell = span_array(span, "box");
    FrameWork work = {.counter = counter,
                      .span = span,
                      .frame = frame,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .error = error};
    int32_t *types = stream_host(stream, &workspace->frame, 3 * (size_t)span->atoms, sizeof *types);
    double *coordinates = stream_host(stream, &workspace->frame, coord->width, sizeof *coordinates),
           box[9];
    if (!stream->failed) {
        int32_t *number = types + span->atoms, *original = number + span->atoms;
        for (int i = 0; i < span->atoms; i++) {
            int type = span_types(span, frame)[i];
            types[i] = type < 0 ? PADDING_TYPE : numbers[type];
            original[number[i] = work.atoms] = i;
            work.atoms += type >= 0;
        }
        numbers_to_double(coord->type, coord->data, frame * coord->width, coord->width,
                          coordinates);
        if (span->periodic)
            numbers_to_double(cell->type, cell->data, 9 * (size_t)frame, 9, box);
        FrameGeometry geometry = {.atoms = span->atoms,
                                  .types = types,
                                  .coordinates = coordinates,
                                  .box = span->periodic ? box : NULL,
                                  .number = number};
        int culprit = 0;
        work.original = original;
        work.cells = cells_build(stream, &workspace->frame, &geometry, 1, work.atoms,
                                 counter->largest_cutoff, &culprit);
    }
    if (stream->failed)
        *error = stream->error;
    stat->frames++;
    bool ok = !stream->failed && add_blocks(&work, stat, &workspace->frame.host, worker);
    workspace_end_frame(workspace);
    return ok || span_prefix_error(span, frame, error);
}
