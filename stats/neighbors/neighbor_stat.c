#include "stats/neighbors/neighbor_stat.h"

#include "base/util.h"
#include "kernels/neighbors/cells.h"
#include "kernels/neighbors/environment_matrix.h"

#include <stdlib.h>

enum { BLOCK_ATOMS = 512, MOST_BLOCKS = 1024, BATCH_ATOMS = 16384 };

// What one thread works with.
typedef struct {
    Stream stream;
    MemoryPool frame;
    int counts[MAX_TYPES]; // zero between uses
} Surveyor;

typedef struct {
    const NeighborStatSpec *spec;
    Backend backend;
    double reach;
    Surveyor *surveyors;
    NeighborStat *whole; // of the batches that were taken
} Surveying;

typedef struct {
    Surveying *surveying;
    const Span *span;
    int frame, atoms;
    const int32_t *original; // each atom's number in the frame, where padding counts
    Cells cells;
    int block_atoms;
    NeighborStat **surveys; // one for each block
    pthread_mutex_t lock;
    bool failed;
    Error *error;
} FrameWork;

typedef struct {
    double square, vector[3];
    int type, atom;
} Neighbor;

int neighbor_stat_slots(int most, double ratio) {
    return ROUND_UP((int)(most * ratio), 4);
}

static int by_distance(const void *a, const void *b) {
    double difference = ((const Neighbor *)a)->square - ((const Neighbor *)b)->square;
    return (difference > 0) - (difference < 0);
}

// Each atom offers its nearest neighbour among those that do not come before it.
static void note_nearest(NeighborStat *neighbor_stat, const FrameWork *work, int atom,
                         const Neighbor *all, int count) {
    const Neighbor *nearest = NULL;
    double last = neighbor_stat->closest_count < CLOSEST_PAIRS
                      ? INFINITY
                      : neighbor_stat->closest[CLOSEST_PAIRS - 1].distance;
    for (const Neighbor *each = all; each < all + count; each++)
        if (each->square <= last * last * (1 + 1e-12) && each->atom >= atom &&
            (!nearest || each->square < nearest->square))
            nearest = each;
    if (!nearest)
        return;
    ClosePair pair = {sqrt(nearest->square),
                      work->span->system,
                      work->span->first_frame + work->frame,
                      {work->original[atom], work->original[nearest->atom]},
                      work->span->name};
    neighbor_stat_rank_pair(neighbor_stat, &pair);
}

// Returns whether the shell's slots are too few.
static bool count_shell(const Cutoff *shell, CutoffResult *result, int *counts, const Neighbor *all,
                        int count) {
    const double limit = shell->cutoff * shell->cutoff;
    int total = 0;
    for (const Neighbor *each = all; each < all + count; each++) {
        counts[each->type] += each->square < limit;
        total += each->square < limit;
    }
    bool crowded = shell->slots && total > shell->slots;
    for (const Neighbor *each = all; each < all + count; each++) {
        result->most_of_type[each->type] =
            MAX(result->most_of_type[each->type], counts[each->type]);
        crowded |= shell->type_slots && counts[each->type] > shell->type_slots[each->type];
        counts[each->type] = 0;
    }
    result->most = MAX(result->most, total);
    result->neighbors += total;
    return crowded;
}

// If `crowded`, the neighbours must be sorted.
static void sum_shell(const Cutoff *shell, EnvironmentSums *sums, const bool *excluded, int *counts,
                      const Neighbor *all, int count, bool crowded) {
    EnvironmentSums own = {0};
    count = crowded ? MIN(count, shell->slots) : count;
    for (const Neighbor *each = all; each < all + count; each++) {
        if (each->square >= shell->cutoff * shell->cutoff ||
            (shell->type_slots && counts[each->type]++ >= shell->type_slots[each->type]) ||
            (excluded && excluded[each->type]))
            continue;
        double distance = sqrt(each->square);
        EnvironmentRow row = environment_row(
            distance, polynomial_switch(distance, shell->smooth_from, shell->cutoff),
            shell->protection);
        own.radial += row.radial;
        own.radial_squares += row.radial * row.radial;
        own.angular += row.angular * (each->vector[0] + each->vector[1] + each->vector[2]);
        own.angular_squares += row.angular * row.angular * each->square;
    }
    for (const Neighbor *each = all; shell->type_slots && each < all + count; each++)
        counts[each->type] = 0;
    *sums =
        (EnvironmentSums){sums->radial + own.radial, sums->radial_squares + own.radial_squares,
                          sums->angular + own.angular, sums->angular_squares + own.angular_squares};
}

static void neighbor_stat_atom(Surveyor *surveyor, NeighborStat *neighbor_stat,
                               const FrameWork *work, int atom, Neighbor *all, int count) {
    const NeighborStatSpec *spec = work->surveying->spec;
    const size_t type = work->cells.atom_type[atom];
    neighbor_stat->atoms++;
    neighbor_stat->type_atoms[type]++;
    note_nearest(neighbor_stat, work, atom, all, count);
    for (int i = 0; i < spec->cutoff_count; i++) {
        const Cutoff *shell = &spec->shells[i];
        bool crowded = count_shell(shell, &neighbor_stat->shells[i], surveyor->counts, all, count);
        if (shell->with_sums && crowded)
            qsort(all, count, sizeof *all, by_distance);
        if (shell->with_sums)
            sum_shell(shell, &neighbor_stat->shells[i].sums[type],
                      shell->excluded ? shell->excluded + type * spec->source.numbering->types.count
                                      : NULL,
                      surveyor->counts, all, count, crowded);
    }
}

// The CPU backend's memory is the host's, so its neighbour list is read in place, and measured in
// float64.
static void neighbor_stat_block(void *argument, int block, Worker *worker) {
    FrameWork *work = argument;
    Surveyor *surveyor = &work->surveying->surveyors[worker_index(worker)];
    Stream *stream = &surveyor->stream;
    const Cells *cells = &work->cells;
    const int room = cells->max_candidates;
    PoolMark mark = stream_mark(stream);
    NeighborCount found;
    NeighborSearch search = {
        .cells = *cells,
        .rule = {.search_radius = work->surveying->reach, .max_neighbors = room, .slots = room},
        .centres = 1,
        .nlist = stream_host(stream, NULL, room, sizeof(int32_t)),
        .counts = &found};
    Neighbor *all = stream_host(stream, NULL, room, sizeof *all);
    for (int atom = block * work->block_atoms;
         atom < MIN(work->atoms, (block + 1) * work->block_atoms) && !stream->failed; atom++) {
        search.first_atom = atom;
        found.edges = 0;
        stream->backend->run.choose_edges(stream, &search);
        for (int i = 0, home = cells->atom_point[atom]; i < found.edges; i++) {
            int point = search.nlist[i], other = cells->point_atom[point];
            double x = cells->x[point] - cells->x[home], y = cells->y[point] - cells->y[home];
            double z = cells->z[point] - cells->z[home];
            all[i] = (Neighbor){x * x + y * y + z * z, {x, y, z}, cells->atom_type[other], other};
        }
        neighbor_stat_atom(surveyor, work->surveys[block], work, atom, all, found.edges);
    }
    stream_rewind(stream, mark);
    if (!stream->failed)
        return;
    pthread_mutex_lock(&work->lock);
    work->failed = true;
    *work->error = stream->error;
    pthread_mutex_unlock(&work->lock);
}

// Blocks have sums of their own, which are added in order, so that the threads change nothing.
static bool neighbor_stat_blocks(FrameWork *work, NeighborStat *neighbor_stat, Arena *arena,
                                 Worker *worker) {
    NeighborStat *surveys[MOST_BLOCKS];
    surveys[0] = neighbor_stat;
    work->surveys = surveys;
    work->block_atoms = MAX(BLOCK_ATOMS, DIVIDE_UP(work->atoms, MOST_BLOCKS));
    const int blocks = DIVIDE_UP(work->atoms, work->block_atoms);
    bool ok = true;
    for (int i = 1; ok && i < blocks; i++)
        ok = (surveys[i] = neighbor_stat_new(neighbor_stat->type_count, neighbor_stat->cutoff_count,
                                             arena, work->error));
    if (ok)
        worker_share(worker, blocks, neighbor_stat_block, work);
    for (int i = 1; ok && i < blocks; i++)
        neighbor_stat_add(neighbor_stat, surveys[i]);
    work->surveys = NULL;
    return ok && !work->failed;
}

static bool neighbor_stat_frame(Surveying *surveying, NeighborStat *neighbor_stat, const Span *span,
                                int frame, const int32_t *numbers, Worker *worker, Error *error) {
    Surveyor *surveyor = &surveying->surveyors[worker_index(worker)];
    Stream *stream = &surveyor->stream;
    const Array *coord = span_array(span, "coord"), *cell = span_array(span, "box");
    FrameWork work = {surveying, span, frame, .lock = PTHREAD_MUTEX_INITIALIZER, .error = error};
    int32_t *types = stream_host(stream, &surveyor->frame, 3 * (size_t)span->atoms, sizeof *types);
    double *coordinates = stream_host(stream, &surveyor->frame, coord->width, sizeof *coordinates),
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
        FrameGeometry geometry = {span->atoms, types, coordinates, span->periodic ? box : NULL,
                                  number};
        int culprit = 0;
        work.original = original;
        work.cells = cells_build(stream, &surveyor->frame, &geometry, 1, work.atoms,
                                 surveying->reach, &culprit);
    }
    if (stream->failed)
        *error = stream->error;
    neighbor_stat->frames++;
    bool ok = !stream->failed &&
              neighbor_stat_blocks(&work, neighbor_stat, &surveyor->frame.host, worker);
    const ReaderOptions *data = &surveying->spec->source.data;
    const size_t keep = MIN(4 * MIB, budget_share(data->budget->limit) / data->threads);
    pool_recycle(&surveyor->frame, keep);
    pool_recycle(&stream->scratch, keep);
    return ok || span_prefix_error(span, frame, error);
}

static bool work_on(void *context, BatchItem *item, Worker *worker, Error *error) {
    Surveying *surveying = context;
    Batch *batch = &item->batch;
    item->own = neighbor_stat_new(item->position.name_count, surveying->spec->cutoff_count,
                                  &batch->arena, error);
    for (int i = 0; item->own && i < batch->span_count; i++)
        for (int frame = 0; frame < batch->spans[i].frames; frame++)
            if (!neighbor_stat_frame(surveying, item->own, &batch->spans[i], frame,
                                     item->numbers[i], worker, error))
                return false;
    return item->own != NULL;
}

static bool take(void *context, BatchItem *item, Error *error) {
    const Surveying *surveying = context;
    const NeighborStatSpec *spec = surveying->spec;
    neighbor_stat_add(surveying->whole, item->own);
    return !spec->take || spec->take(spec->context, item, error);
}

static void save(void *context, RecordWriter *out) {
    const Surveying *surveying = context;
    put_list(out, 1 + (size_t)surveying->spec->sum_count);
    neighbor_stat_save(surveying->whole, out);
    for (int i = 0; i < surveying->spec->sum_count; i++)
        put_real(out, surveying->spec->sums[i]);
}

static void restore(void *context, Cursor *sums, const SavedTypes *types) {
    const Surveying *surveying = context;
    neighbor_stat_restore(surveying->whole, sums, types);
    for (int i = 0; i < surveying->spec->sum_count; i++)
        surveying->spec->sums[i] += take_real(sums);
}

NeighborStat *neighbor_stat_run(const NeighborStatSpec *spec, Arena *arena, Error *error) {
    EngineInput source = spec->source;
    source.data.batch_atoms = BATCH_ATOMS;
    source.data.threads =
        (int)CLAMP(budget_left(arena->budget) / (8 * MIB), 1, (size_t)source.data.threads);
    Arena own = {.budget = arena->budget};
    Surveying surveying = {spec, cpu_backend(cpu_best_level()), 0,
                           ARENA_ZEROED(&own, Surveyor, source.data.threads, error),
                           neighbor_stat_new(MAX_TYPES, spec->cutoff_count, arena, error)};
    for (int i = 0; i < spec->cutoff_count; i++)
        surveying.reach = MAX(surveying.reach, spec->shells[i].cutoff);
    const int ready = surveying.surveyors ? source.data.threads : 0;
    for (int i = 0; i < ready; i++) {
        stream_init(&surveying.surveyors[i].stream, &surveying.backend, arena->budget);
        pool_init(&surveying.surveyors[i].frame, &surveying.backend, arena->budget);
    }
    Reduction sink = {
        &surveying, SEARCH_ATOM_BYTES, work_on, take, {&surveying, save, restore, NULL}};
    bool ok = ready && surveying.whole && neighbor_stat_keep_names(surveying.whole, arena, error) &&
              engine_run(&source, &sink, error);
    for (int i = 0; i < ready; i++) {
        stream_close(&surveying.surveyors[i].stream);
        pool_reset(&surveying.surveyors[i].frame, 0);
    }
    arena_free(&own);
    if (ok && surveying.whole->atoms == 0 && !journal_saves_part(source.journal))
        ok = FAIL(error, "%s: no frame has any atoms", source.data.inputs[0]);
    return ok ? surveying.whole : NULL;
}
