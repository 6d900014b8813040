#include "stats/prepare/prepare.h"

#include "base/text.h"
#include "base/util.h"
#include "stats/bias/result_text.h"
#include "stats/prepare/prepare_checks.h"

#include <inttypes.h>

typedef struct {
    Prepared *prepared;
    const Node *default_frame; // default_fparam
    SystemRules rules;
} Summing;

static void add_value(double sums[3], double value) {
    sums[0] += 1;
    sums[1] += value;
    sums[2] += value * value;
}

// As in DeePMD-kit, the rows of padding atoms count, and so do frames whose numb_copy is 0.
static bool add_parameters(ParameterSums *to, const Span *span, int rows, const Node *fallback,
                           Error *error) {
    const Array *array = span_array(span, to->array);
    int64_t width = (int64_t)rows * to->width;
    bool has_default = node_is(fallback, NODE_LIST) && fallback->count == to->width;
    if (array ? array->width != width : !has_default) {
        error_set(error, "the model needs %s.npy with %" PRId64 " values a frame", to->array,
                  width);
        return span_prefix_error(span, 0, error);
    }
    for (int64_t i = 0; i < span->frames * width; i++) {
        double value = array ? 0 : fallback->entries[i % to->width].value->number;
        if (array)
            numbers_to_double(array->type, array->data, i, 1, &value);
        add_value(to->sums[i % to->width], isfinite(value) ? value : 0);
    }
    return true;
}

static bool take_parameters(void *context, BatchItem *item, Error *error) {
    const Summing *summing = context;
    ParameterSums *both = summing->prepared->parameters;
    for (const Span *span = item->batch.spans; span < item->batch.spans + item->batch.span_count;
         span++)
        if (!prepare_check_system(&summing->rules, span, error) ||
            (both[0].width && !add_parameters(&both[0], span, 1, summing->default_frame, error)) ||
            (both[1].width && !add_parameters(&both[1], span, span->atoms, NULL, error)))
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
        if (count && !node_is_integer(count, 0, 8192))
            return FAIL(error, "%s: expected a whole number from 0 to 8192", KEYS[i][0]);
        both[i] = (ParameterSums){KEYS[i][1], count ? (int)count->number : 0, NULL};
    }
    both[0].sums = arena_zeroed(arena, both[0].width + both[1].width, sizeof(double[3]), error);
    if (!both[0].sums)
        return false;
    both[1].sums = both[0].sums + both[0].width;
    return input_blocks_read(task->model, types, arena, prepared->blocks, &prepared->block_count,
                             error) &&
           prepare_check_model(prepared, error);
}

bool prepare_blame(const TrainingTask *task, Error *error) {
    return task->name && FAIL_IN(error, "branch %s", task->name);
}

Prepared *prepare_start(const TrainingInput *input, const EngineInput *source, Arena *arena,
                        Error *error) {
    const bool merges = journal_merges(source->journal);
    Prepared *all = ARENA_ZEROED(arena, Prepared, input->task_count, error);
    if (!all || (!merges && !training_input_check_branches(input, error)))
        return NULL;
    for (int i = 0; i < input->task_count; i++) {
        const TrainingTask *task = &input->tasks[i];
        if (!read_model(task, &all[i], arena, error) ||
            !training_systems_read(task->training, arena, &all[i].training, error) ||
            (!merges && !prepare_check_data(task, source, &all[i], arena, error))) {
            prepare_blame(task, error);
            return NULL;
        }
    }
    return all;
}

static void say_nothing(void *context, const char *message) {
    (void)context, (void)message;
}

static bool read_data(const TrainingTask *task, Prepared *prepared, const PrepareSpec *spec,
                      const InputList *everything, Arena *arena, Error *error) {
    EngineInput source = spec->source;
    Numbering numbering;
    if (!numbering_start(&numbering, &prepared->model.types, NULL, arena, error))
        return false;
    prepare_aim_reader(&source.data, &prepared->training, &prepared->model);
    source.data.command_inputs = everything->paths;
    source.data.command_input_count = everything->count;
    source.data.subsets = everything->subsets;
    source.data.min_distance = MAX(source.data.min_distance, training_task_min_distance(task));
    const SystemRules rules = prepare_training_rules(task, &prepared->model);
    source.data.arrays =
        (const char *const[]){"coord", "box", "fparam", "aparam", rules.needed_array, NULL};
    source.numbering = &numbering;
    Cutoff shells[MAX_CUTOFFS];
    for (int i = 0; i < prepared->block_count; i++)
        shells[i] = prepared->blocks[i].shell;
    Summing summing = {.prepared = prepared,
                       .default_frame =
                           node_get(node_get(task->model, "fitting_net"), "default_fparam"),
                       .rules = rules};
    const ParameterSums *both = prepared->parameters;
    prepared->neighbor_stat = neighbor_stat_run(
        &(NeighborStatSpec){source, shells, prepared->block_count, take_parameters, &summing,
                            (double *)both->sums, 3 * (both[0].width + both[1].width)},
        arena, error);

    // Atomic energies stay out, since DeePMD-kit's start-up fits total energies even beside them.
    // The fitting net's rcond does not reach that fit either.
    source.data.skipped = say_nothing;
    BiasSpec job = {.fold = {.source = source, .mode = MODE_SET},
                    .model = &prepared->model,
                    .rcond = NAN,
                    .outliers = spec->outliers,
                    .outlier_list = spec->outlier_list};
    return prepared->neighbor_stat && bias_run(&job, arena, &prepared->result, error);
}

// Tasks that share a descriptor get slots enough for all their data.
static bool resolve(Prepared *all, int count, InputBlock *block, Arena *arena, Error *error) {
    for (const Prepared *task = all; task < all + count; task++)
        for (int i = 0; i < task->block_count; i++) {
            const InputBlock *other = &task->blocks[i];
            const CutoffResult *found = &task->neighbor_stat->shells[i];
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
        for (const InputSubset *part = own->subsets; part; part = part->next) {
            InputSubset copy = *part;
            copy.next = everything->subsets;
            if (!(everything->subsets = arena_copy(everything->arena, &copy, sizeof copy, error)))
                return false;
        }
    }
    return true;
}

bool prepare_run(const TrainingInput *input, const PrepareSpec *spec, Prepared *all, Arena *arena,
                 Error *error) {
    const int count = input->task_count;
    InputList everything = {.arena = arena};
    if (!gather_inputs(all, count, &everything, error))
        return false;
    for (int i = 0; i < count; i++)
        if (!read_data(&input->tasks[i], &all[i], spec, &everything, arena, error))
            return prepare_blame(&input->tasks[i], error);
    for (int i = 0; !journal_saves_part(spec->source.journal) && i < count; i++)
        if (!finish_task(all, count, &all[i], arena, error))
            return prepare_blame(&input->tasks[i], error);
    return true;
}

void prepared_write_text(const TrainingTask *task, const Prepared *prepared, bool all_types,
                         FILE *out) {
    if (task->name) {
        fputs("\nBranch ", out);
        text_write_printable(out, task->name);
        fputc('\n', out);
    }
    for (int i = 0; i < prepared->block_count; i++) {
        const InputBlock *block = &prepared->blocks[i];
        const CutoffResult *found = &prepared->neighbor_stat->shells[i];
        bool enough = block->ratio >= 1 || block->shell.slots >= found->most;
        fprintf(out, "Within %g Å: at most %d neighbours; %s", block->shell.cutoff, found->most,
                block->slots_key);
        for (int type = 0; type < block->slot_count; type++) {
            fprintf(out, " %d", block->slots[type]);
            enough &= !block->by_type || block->slots[type] >= found->most_of_type[type];
        }
        fputs(enough ? "\n" : ", which is too few for some atoms\n", out);
    }
    Result result = prepared->result;
    for (int i = 0; i < result.type_count; i++) // there is no model yet
        result.types[i].old_bias = NAN;
    result.rmse_before = NAN;
    fputc('\n', out);
    result_write_table(&result, all_types, out);
}
