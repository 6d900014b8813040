#include "stats/survey.h"

#include "base/util.h"
#include "kernels/cells.h"

#include <stdlib.h>

enum { BLOCK_ATOMS = 512, MOST_BLOCKS = 1024, BATCH_ATOMS = 16384 };

// What one thread works with.
typedef struct {
    Lane lane;
    Store frame;
    int counts[MAX_TYPES]; // zero between uses
} Surveyor;

typedef struct {
    const SurveySpec *spec;
    Backend backend;
    double reach;
    Surveyor *surveyors;
    Survey *whole; // of the batches that were taken
} Surveying;

typedef struct {
    Surveying *surveying;
    const Span *span;
    int frame, atoms;
    const int32_t *original; // each atom's number in the frame, where padding counts
    Cells cells;
    int block_atoms;
    Survey **surveys; // one for each block
    pthread_mutex_t lock;
    bool failed;
    Error *error;
} FrameWork;

typedef struct {
    double square, vector[3];
    int type, atom;
} Neighbour;

int survey_slots(int most, double ratio) {
    return ROUND_UP((int)(most * ratio), 4);
}

static int by_distance(const void *a, const void *b) {
    double difference = ((const Neighbour *)a)->square - ((const Neighbour *)b)->square;
    return (difference > 0) - (difference < 0);
}

// Each atom offers its nearest neighbour among those that do not come before it.
static void note_nearest(Survey *survey, const FrameWork *work, int atom, const Neighbour *all,
                         int count) {
    const Neighbour *nearest = NULL;
    double last = survey->closest_count < CLOSEST_PAIRS
                      ? INFINITY
                      : survey->closest[CLOSEST_PAIRS - 1].distance;
    for (const Neighbour *each = all; each < all + count; each++)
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
    survey_rank_pair(survey, &pair);
}

// Returns whether the shell's slots are too few.
static bool count_shell(const Shell *shell, ShellResult *result, int *counts, const Neighbour *all,
                        int count) {
    const double limit = shell->cutoff * shell->cutoff;
    int total = 0;
    for (const Neighbour *each = all; each < all + count; each++) {
        counts[each->type] += each->square < limit;
        total += each->square < limit;
    }
    bool crowded = shell->slots && total > shell->slots;
    for (const Neighbour *each = all; each < all + count; each++) {
        result->most_of_type[each->type] =
            MAX(result->most_of_type[each->type], counts[each->type]);
        crowded |= shell->type_slots && counts[each->type] > shell->type_slots[each->type];
        counts[each->type] = 0;
    }
    result->most = MAX(result->most, total);
    result->neighbours += total;
    return crowded;
}

// If `crowded`, the neighbours must be sorted.
static void sum_shell(const Shell *shell, EnvironmentSums *sums, const bool *excluded, int *counts,
                      const Neighbour *all, int count, bool crowded) {
    const EdgeRule rule = {.cutoff = shell->cutoff, .smooth_from = shell->smooth_from};
    EnvironmentSums own = {0};
    count = crowded ? MIN(count, shell->slots) : count;
    for (const Neighbour *each = all; each < all + count; each++) {
        if (each->square >= shell->cutoff * shell->cutoff ||
            (shell->type_slots && counts[each->type]++ >= shell->type_slots[each->type]) ||
            (excluded && excluded[each->type]))
            continue;
        double distance = sqrt(each->square), inverse = 1 / (distance + shell->protection);
        double radial = switch_value(&rule, distance) * inverse, angular = radial * inverse;
        own.radial += radial;
        own.radial_squares += radial * radial;
        own.angular += angular * (each->vector[0] + each->vector[1] + each->vector[2]);
        own.angular_squares += angular * angular * each->square;
    }
    for (const Neighbour *each = all; shell->type_slots && each < all + count; each++)
        counts[each->type] = 0;
    *sums =
        (EnvironmentSums){sums->radial + own.radial, sums->radial_squares + own.radial_squares,
                          sums->angular + own.angular, sums->angular_squares + own.angular_squares};
}

static void survey_atom(Surveyor *surveyor, Survey *survey, const FrameWork *work, int atom,
                        Neighbour *all, int count) {
    const SurveySpec *spec = work->surveying->spec;
    const size_t type = work->cells.atom_type[atom];
    survey->atoms++;
    survey->type_atoms[type]++;
    note_nearest(survey, work, atom, all, count);
    for (int i = 0; i < spec->shell_count; i++) {
        const Shell *shell = &spec->shells[i];
        bool crowded = count_shell(shell, &survey->shells[i], surveyor->counts, all, count);
        if (shell->with_sums && crowded)
            qsort(all, count, sizeof *all, by_distance);
        if (shell->with_sums)
            sum_shell(shell, &survey->shells[i].sums[type],
                      shell->excluded ? shell->excluded + type * spec->source.numbering->types.count
                                      : NULL,
                      surveyor->counts, all, count, crowded);
    }
}

// The CPU backend's memory is the host's, so its picks are read in place, and measured in float64.
static void survey_block(void *argument, int block, Worker *worker) {
    FrameWork *work = argument;
    Surveyor *surveyor = &work->surveying->surveyors[worker_index(worker)];
    Lane *lane = &surveyor->lane;
    const Cells *cells = &work->cells;
    const int room = cells->most_candidates;
    StoreMark mark = lane_mark(lane);
    Found found;
    Search search = {.cells = *cells,
                     .rule = {.reach = work->surveying->reach, .limit = room, .slots = room},
                     .centres = 1,
                     .picks = lane_host(lane, NULL, room, sizeof(int32_t)),
                     .found = &found};
    Neighbour *all = lane_host(lane, NULL, room, sizeof *all);
    for (int atom = block * work->block_atoms;
         atom < MIN(work->atoms, (block + 1) * work->block_atoms) && !lane->failed; atom++) {
        search.first_atom = atom;
        found.edges = 0;
        lane->backend->run.choose_edges(lane, &search);
        for (int i = 0, home = cells->atom_point[atom]; i < found.edges; i++) {
            int point = search.picks[i], other = cells->point_atom[point];
            double x = cells->x[point] - cells->x[home], y = cells->y[point] - cells->y[home];
            double z = cells->z[point] - cells->z[home];
            all[i] = (Neighbour){x * x + y * y + z * z, {x, y, z}, cells->atom_type[other], other};
        }
        survey_atom(surveyor, work->surveys[block], work, atom, all, found.edges);
    }
    lane_rewind(lane, mark);
    if (!lane->failed)
        return;
    pthread_mutex_lock(&work->lock);
    work->failed = true;
    *work->error = lane->error;
    pthread_mutex_unlock(&work->lock);
}

// Blocks have sums of their own, which are added in order, so that the threads change nothing.
static bool survey_blocks(FrameWork *work, Survey *survey, Arena *arena, Worker *worker) {
    Survey *surveys[MOST_BLOCKS];
    surveys[0] = survey;
    work->surveys = surveys;
    work->block_atoms = MAX(BLOCK_ATOMS, DIVIDE_UP(work->atoms, MOST_BLOCKS));
    const int blocks = DIVIDE_UP(work->atoms, work->block_atoms);
    bool ok = true;
    for (int i = 1; ok && i < blocks; i++)
        ok = (surveys[i] = survey_new(survey->type_count, survey->shell_count, arena, work->error));
    if (ok)
        worker_share(worker, blocks, survey_block, work);
    for (int i = 1; ok && i < blocks; i++)
        survey_add(survey, surveys[i]);
    work->surveys = NULL;
    return ok && !work->failed;
}

static bool survey_frame(Surveying *surveying, Survey *survey, const Span *span, int frame,
                         const int32_t *numbers, Worker *worker, Error *error) {
    Surveyor *surveyor = &surveying->surveyors[worker_index(worker)];
    Lane *lane = &surveyor->lane;
    const Array *coord = span_array(span, "coord"), *cell = span_array(span, "box");
    FrameWork work = {surveying, span, frame, .lock = PTHREAD_MUTEX_INITIALIZER, .error = error};
    int32_t *types = lane_host(lane, &surveyor->frame, 3 * (size_t)span->atoms, sizeof *types);
    double *coordinates = lane_host(lane, &surveyor->frame, coord->width, sizeof *coordinates),
           box[9];
    if (!lane->failed) {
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
        work.cells = cells_build(lane, &surveyor->frame, &geometry, 1, work.atoms, surveying->reach,
                                 &culprit);
    }
    if (lane->failed)
        *error = lane->error;
    survey->frames++;
    bool ok = !lane->failed && survey_blocks(&work, survey, &surveyor->frame.host, worker);
    const ReaderOptions *data = &surveying->spec->source.data;
    const size_t keep = MIN(4 * MIB, budget_share(data->budget->limit) / data->threads);
    store_recycle(&surveyor->frame, keep);
    store_recycle(&lane->scratch, keep);
    return ok || span_blame(span, frame, error);
}

static bool work_on(void *context, StreamItem *item, Worker *worker, Error *error) {
    Surveying *surveying = context;
    Batch *batch = &item->batch;
    item->own =
        survey_new(item->reach.name_count, surveying->spec->shell_count, &batch->arena, error);
    for (int i = 0; item->own && i < batch->span_count; i++)
        for (int frame = 0; frame < batch->spans[i].frames; frame++)
            if (!survey_frame(surveying, item->own, &batch->spans[i], frame, item->numbers[i],
                              worker, error))
                return false;
    return item->own != NULL;
}

static bool take(void *context, StreamItem *item, Error *error) {
    const Surveying *surveying = context;
    const SurveySpec *spec = surveying->spec;
    survey_add(surveying->whole, item->own);
    return !spec->take || spec->take(spec->context, item, error);
}

static void save(void *context, RecordWriter *out) {
    const Surveying *surveying = context;
    put_list(out, 1 + (size_t)surveying->spec->sum_count);
    survey_save(surveying->whole, out);
    for (int i = 0; i < surveying->spec->sum_count; i++)
        put_real(out, surveying->spec->sums[i]);
}

static void restore(void *context, Cursor *sums, const SavedTypes *types) {
    const Surveying *surveying = context;
    survey_restore(surveying->whole, sums, types);
    for (int i = 0; i < surveying->spec->sum_count; i++)
        surveying->spec->sums[i] += take_real(sums);
}

Survey *survey_run(const SurveySpec *spec, Arena *arena, Error *error) {
    StreamSource source = spec->source;
    source.data.batch_atoms = BATCH_ATOMS;
    source.data.threads =
        (int)CLAMP(budget_left(arena->budget) / (8 * MIB), 1, (size_t)source.data.threads);
    Arena own = {.budget = arena->budget};
    Surveying surveying = {spec, cpu_backend(cpu_best_level()), 0,
                           ARENA_ZEROED(&own, Surveyor, source.data.threads, error),
                           survey_new(MAX_TYPES, spec->shell_count, arena, error)};
    for (int i = 0; i < spec->shell_count; i++)
        surveying.reach = MAX(surveying.reach, spec->shells[i].cutoff);
    const int ready = surveying.surveyors ? source.data.threads : 0;
    for (int i = 0; i < ready; i++) {
        lane_init(&surveying.surveyors[i].lane, &surveying.backend, arena->budget);
        store_init(&surveying.surveyors[i].frame, &surveying.backend, arena->budget);
    }
    StreamSink sink = {
        &surveying, SEARCH_ATOM_BYTES, work_on, take, {&surveying, save, restore, NULL}};
    bool ok = ready && surveying.whole && survey_keep_names(surveying.whole, arena, error) &&
              stream_run(&source, &sink, error);
    for (int i = 0; i < ready; i++) {
        lane_close(&surveying.surveyors[i].lane);
        store_reset(&surveying.surveyors[i].frame, 0);
    }
    arena_free(&own);
    if (ok && surveying.whole->atoms == 0 && !journal_saves_part(source.journal))
        ok = FAIL(error, "%s: no frame has any atoms", source.data.inputs[0]);
    return ok ? surveying.whole : NULL;
}
