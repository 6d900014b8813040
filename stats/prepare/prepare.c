#include "stats/prepare/prepare.h"

#include "base/util.h"
#include "stats/bias/bias.h"
#include "stats/prepare/prepare_checks.h"

#include <math.h>

enum { MAX_PARAMETERS = 8192 }; // as wide as a layer may be

typedef struct {
    Prepared *prepared;
    const Node *default_frame; // default_fparam
    SystemRules rules;
} ParameterReading;

static bool take_parameters(void *context, BatchItem *item, Error *error) {
    const ParameterReading *reading = context;
    ParameterSums *both = reading->prepared->parameters;
    for (const Span *span = item->batch.spans; span < item->batch.spans + item->batch.span_count;
         span++)
        if (!prepare_check_system(&reading->rules, span, error) ||
            (both[0].width &&
             !parameter_sums_add(&both[0], span, 1, reading->default_frame, error)) ||
            (both[1].width && !parameter_sums_add(&both[1], span, span->atoms, NULL, error)))
            return false;
    return true;
}

static bool read_model(const TrainingTask *task, Prepared *prepared, Arena *arena, Error *error) {
    static const char *const KEYS[2][2] = {{"numb_fparam", "fparam"}, {"numb_aparam", "aparam"}};
    const Node *fitting = node_get(task->model, "fitting_net");
    Node *tensors = node_new(arena, NODE_MAP, error);
    if (!tensors || !model_read(&prepared->model, task->model, tensors, NULL, arena, error))
        return false;
    const int types = prepared->model.types.count;
    for (int type = 0; node_get(task->model, "use_srtab") && type < types; type++)
        prepared->model.preset[type] = NAN; // DeePMD-kit drops them there
    ParameterSums *both = prepared->parameters;
    for (int i = 0; i < 2; i++) {
        const Node *count = node_get(fitting, KEYS[i][0]);
        if (count && !node_is_integer(count, 0, MAX_PARAMETERS))
            return FAIL(error, "%s: expected a whole number from 0 to %d", KEYS[i][0],
                        MAX_PARAMETERS);
        both[i] = (ParameterSums){.array = KEYS[i][1], .width = count ? (int)count->number : 0};
    }
    both[0].sums = arena_zeroed(arena, both[0].width + both[1].width, sizeof(double[3]), error);
    if (!both[0].sums)
        return false;
    both[1].sums = both[0].sums + both[0].width;
    return input_blocks_read(task->model, types, arena, prepared->blocks, &prepared->block_count,
                             error) &&
           prepare_check_model(prepared, error);
}

bool prepare_prefix_error(const TrainingTask *task, Error *error) {
    return task->name && FAIL_IN(error, "branch %s", task->name);
}

Prepared *prepare_start(const TrainingInput *input, const EngineSpec *engine_spec, Arena *arena,
                        Error *error) {
    const bool merges = journal_merges(engine_spec->journal);
    Prepared *all = ARENA_ZEROED(arena, Prepared, input->task_count, error);
    if (!all || (!merges && !training_input_check_branches(input, error)))
        return NULL;
    for (int i = 0; i < input->task_count; i++) {
        const TrainingTask *task = &input->tasks[i];
        if (!read_model(task, &all[i], arena, error) ||
            !training_systems_read(task->training, arena, &all[i].training, error) ||
            (!merges && !prepare_check_data(task, engine_spec, &all[i], arena, error))) {
            prepare_prefix_error(task, error);
            return NULL;
        }
    }
    return all;
}

static void say_nothing(void *context, const char *message) {
    (void)context, (void)message;
}

static bool read_neighbors(const TrainingTask *task, Prepared *prepared,
                           const EngineSpec *engine_spec, Arena *arena, Error *error) {
    Cutoff cutoffs[MAX_CUTOFFS];
    for (int i = 0; i < prepared->block_count; i++)
        cutoffs[i] = prepared->blocks[i].within;
    ParameterReading reading = {
        .prepared = prepared,
        .default_frame = node_get(node_get(task->model, "fitting_net"), "default_fparam"),
        .rules = prepare_training_rules(task, &prepared->model)};
    const char *const arrays[] = {"fparam", "aparam", reading.rules.needed_array, NULL};
    const ParameterSums *both = prepared->parameters;
    const NeighborStatSpec spec = {.cutoffs = cutoffs,
                                   .cutoff_count = prepared->block_count,
                                   .model_types = &prepared->model.types,
                                   .extra = {.arrays = arrays,
                                             .take = take_parameters,
                                             .context = &reading,
                                             .values = (double *)both->sums,
                                             .count = 3 * (both[0].width + both[1].width)}};
    Numbering numbering; // the model's
    prepared->neighbors = neighbor_stat_run(&spec, engine_spec, &numbering, arena, error);
    return prepared->neighbors != NULL;
}

// Reads the task's data twice: for the neighbours, and for the bias.
static bool read_task(const TrainingTask *task, Prepared *prepared, const PrepareSpec *spec,
                      EngineSpec engine_spec, Arena *arena, Error *error) {
    const InputSubset *subsets = engine_spec.data.subsets; // of all tasks
    prepare_aim_reader(&engine_spec.data, &prepared->training, &prepared->model);
    engine_spec.data.subsets = subsets;
    engine_spec.data.min_distance =
        MAX(engine_spec.data.min_distance, training_task_min_distance(task));
    if (!read_neighbors(task, prepared, &engine_spec, arena, error))
        return false;

    // Atomic energies stay out, since DeePMD-kit's start-up fits total energies even beside them.
    // The fitting net's rcond does not reach that fit either.
    const BiasSpec fit = {.mode = MODE_SET,
                          .model = &prepared->model,
                          .rcond = NAN,
                          .outliers = spec->outliers,
                          .outlier_list = spec->outlier_list};
    engine_spec.data.skipped = say_nothing;
    return bias_run(&fit, &engine_spec, arena, &prepared->result, error);
}

// Tasks that share a descriptor get slots enough for all their data.
static bool resolve(Prepared *all, int count, InputBlock *block, Arena *arena, Error *error) {
    for (const Prepared *task = all; task < all + count; task++)
        for (int i = 0; i < task->block_count; i++) {
            const InputBlock *other = &task->blocks[i];
            const CutoffResult *found = &task->neighbors->cutoffs[i];
            bool same = other->section == block->section && other->slots_key == block->slots_key;
            for (int type = 0; same && type < block->slot_count; type++)
                block->slots[type] = MAX(
                    block->slots[type],
                    neighbor_stat_slots(block->by_type ? found->most_of_type[type] : found->most,
                                        block->ratio));
        }
    return input_block_store(block, arena, error);
}

static bool finish_task(Prepared *all, int count, Prepared *task, Arena *arena, Error *error) {
    for (InputBlock *block = task->blocks; block < task->blocks + task->block_count; block++)
        if (block->ratio && !resolve(all, count, block, arena, error))
            return false;
    return input_blocks_check(task->blocks, task->block_count, error);
}

// Names must tell the systems of all branches apart, since one list of outliers serves them all.
static bool gather_inputs(const Prepared *all, int count, InputList *everything, Error *error) {
    for (const Prepared *task = all; task < all + count; task++) {
        const InputList *own = &task->training.inputs;
        for (int i = 0; i < own->count; i++)
            if (!ARENA_PUSH(everything->arena, everything->paths, everything->count, own->paths[i],
                            error))
                return false;
        for (const InputSubset *subset = own->subsets; subset; subset = subset->next) {
            InputSubset copy = *subset;
            copy.next = everything->subsets;
            if (!(everything->subsets = arena_copy(everything->arena, &copy, sizeof copy, error)))
                return false;
        }
    }
    return true;
}

bool prepare_run(const TrainingInput *input, const PrepareSpec *spec, const EngineSpec *engine_spec,
                 Prepared *all, Arena *arena, Error *error) {
    const int count = input->task_count;
    InputList everything = {.arena = arena};
    if (!gather_inputs(all, count, &everything, error))
        return false;
    EngineSpec each = *engine_spec;
    each.data.command_inputs = everything.paths;
    each.data.command_input_count = everything.count;
    each.data.subsets = everything.subsets;
    for (int i = 0; i < count; i++)
        if (!read_task(&input->tasks[i], &all[i], spec, each, arena, error))
            return prepare_prefix_error(&input->tasks[i], error);
    for (int i = 0; !engine_spec->plan && !journal_saves_part(engine_spec->journal) && i < count;
         i++)
        if (!finish_task(all, count, &all[i], arena, error))
            return prepare_prefix_error(&input->tasks[i], error);
    return true;
}
