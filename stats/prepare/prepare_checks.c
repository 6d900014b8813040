#include "stats/prepare/prepare_checks.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool check_default_fparam(const Node *fitting, Error *error) {
    const Node *values = node_get(fitting, "default_fparam"),
               *count = node_get(fitting, "numb_fparam");
    if (!node_is(values, NODE_LIST) || !count || count->number == 0)
        return true;
    bool valid = values->count == count->number;
    for (int i = 0; valid && i < values->count; i++)
        valid = values->entries[i].value->kind == NODE_NUMBER &&
                isfinite(values->entries[i].value->number);
    return valid || FAIL(error, "default_fparam: expected numb_fparam numbers");
}

// The descriptor, or the parts of a hybrid, one by one; NULL past the last.
static const Node *part_of(const Node *model, int number) {
    const Node *descriptor = node_get(model, "descriptor"), *parts = node_get(descriptor, "list");
    if (node_is(parts, NODE_LIST))
        return number < parts->count ? parts->entries[number].value : NULL;
    return number == 0 ? descriptor : NULL;
}

static bool check_network(const Prepared *prepared, Error *error) {
    const Node *model = prepared->model.settings, *part = NULL;
    bool mixes_types = false;
    for (int i = 0; i < prepared->block_count; i++)
        mixes_types |= !prepared->blocks[i].by_type;
    if (node_get(model, "use_srtab") && !mixes_types)
        return FAIL(error, "use_srtab: DeePMD-kit needs a descriptor with one sel for all types");
    for (int i = 0; (part = part_of(model, i)); i++) {
        const Node *flow = node_get(part, "repflow");
        if (node_is_true(node_get(part, "attn_mask")))
            return FAIL(error, "attn_mask: DeePMD-kit's PyTorch backend does not take it");
        if (node_is_true(node_get(flow, "use_dynamic_sel")) &&
            !node_is_true(node_get(flow, "smooth_edge_update")))
            return FAIL(error, "use_dynamic_sel: it needs smooth_edge_update");
    }
    return true;
}

bool prepare_check_model(const Prepared *prepared, Error *error) {
    const Node *model = prepared->model.settings;
    for (const char *const *key = (const char *const[]){"spin", "modifier", NULL}; *key; key++)
        if (node_get(model, *key))
            return FAIL(error, "%s: this option is not implemented", *key);
    const Node *bridging = node_get(model, "bridging_method");
    if (bridging && *bridging->text && strcasecmp(bridging->text, "none") != 0)
        return FAIL(error, "bridging_method: this option is not implemented");
    if (node_get(model, "type_embedding"))
        return FAIL(error,
                    "type_embedding: DeePMD-kit's PyTorch backend does not take this section");
    if (node_get(model, "use_srtab") &&
        (!node_get(model, "sw_rmin") || !node_get(model, "sw_rmax")))
        return FAIL(error, "use_srtab: it needs sw_rmin and sw_rmax");
    return check_default_fparam(node_get(model, "fitting_net"), error) &&
           check_network(prepared, error) &&
           input_blocks_check(prepared->blocks, prepared->block_count, error);
}

SystemRules prepare_training_rules(const TrainingTask *task, const Model *model) {
    SystemRules rules = {.types = &model->types,
                         .most_atoms = training_systems_most_atoms(task->training),
                         .is_lmdb = training_systems_are_lmdb(task->training)};
    const Node *part = NULL;
    for (int i = 0; (part = part_of(task->model, i)); i++)
        if (node_is_true(node_get(part, "add_chg_spin_ebd")) &&
            !node_is(node_get(part, "default_chg_spin"), NODE_LIST))
            rules.needed_array = "charge_spin";
    return rules;
}

bool prepare_check_system(const SystemRules *rules, const Span *span, Error *error) {
    char system[sizeof error->message / 2];
    if (span->atoms > rules->most_atoms)
        return FAIL(error,
                    "batch_size: filter:%d drops %s, which is not implemented; take it out of "
                    "systems, or give --exclude",
                    rules->most_atoms, span_system(span, system, sizeof system));
    if (rules->is_lmdb && !span->periodic && span_array(span, "box"))
        return FAIL(error,
                    "%s: DeePMD-kit 3.2 fails at a cell of zeros in LMDB; train from a pack of it",
                    span_system(span, system, sizeof system));
    if (rules->needed_array && !span_array(span, rules->needed_array))
        return FAIL(error, "%s: the model needs %s.npy", span_system(span, system, sizeof system),
                    rules->needed_array);
    for (int type = 0; span->type_names && type < span->type_count; type++)
        if (names_find(rules->types, span->type_names[type]) < 0)
            return FAIL(
                error,
                "type_map: it lacks %s, which %s names; DeePMD-kit needs it even without atoms",
                span->type_names[type], span_system(span, system, sizeof system));
    return true;
}

void prepare_aim_reader(ReaderOptions *data, const TrainingSystems *systems, const Model *model) {
    data->inputs = systems->inputs.paths;
    data->input_count = systems->inputs.count;
    data->subsets = systems->inputs.subsets;
    data->type_map = &model->types;
}

static bool take_validation(void *rules, BatchItem *item, Error *error) {
    for (int i = 0; i < item->batch.span_count; i++)
        if (!prepare_check_system(rules, &item->batch.spans[i], error))
            return false;
    return true;
}

static void say_nothing(void *context, const char *message) {
    (void)context, (void)message;
}

// Reads the systems' types and the shapes of their arrays, but no values.
static bool check_validation(const TrainingTask *task, const EngineSpec *given, Prepared *prepared,
                             Arena *arena, Error *error) {
    if (!training_systems_read(task->validation, arena, &prepared->validation, error) ||
        !training_systems_check(task, task->validation, &prepared->validation, error))
        return false;
    if (node_is(node_get(task->validation, "rglob_patterns"), NODE_LIST))
        return true;
    EngineSpec engine_spec = {.data = {.threads = given->data.threads,
                                       .budget = given->data.budget,
                                       .skipped = say_nothing,
                                       .broken = given->data.broken,
                                       .warn = say_nothing,
                                       .context = given->data.context},

                              .progress = given->progress};
    SystemRules rules = {.types = &prepared->model.types,
                         .most_atoms = INT_MAX,
                         .is_lmdb = training_systems_are_lmdb(task->validation)};
    prepare_aim_reader(&engine_spec.data, &prepared->validation, &prepared->model);
    const Computation checks = {.model_types = &prepared->model.types,
                                .reduction = {.context = &rules, .take = take_validation}};
    Engine engine;
    return engine_run(&engine, &engine_spec, &checks, arena, error);
}

bool prepare_check_data(const TrainingTask *task, const EngineSpec *engine_spec, Prepared *prepared,
                        Arena *arena, Error *error) {
    const Names *given = engine_spec->data.type_map;
    for (int i = 0; i < given->count; i++)
        if (names_find(&prepared->model.types, given->names[i].text) != i)
            return FAIL(error,
                        "--type-map differs from the input's type_map, which DeePMD-kit will "
                        "use; give the systems a type_map.raw");
    const Node *table = node_get(task->model, "use_srtab");
    if (table && access(table->text, R_OK) != 0)
        return FAIL(error, "use_srtab: %s: %m", table->text);
    return training_systems_check(task, task->training, &prepared->training, error) &&
           (!task->validation || check_validation(task, engine_spec, prepared, arena, error) ||
            FAIL_IN(error, "validation_data"));
}
