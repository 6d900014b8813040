// Loads a network: a descriptor, a fitting net, and perhaps a pair table. forward.c runs it.
#include "base/util.h"
#include "models/descriptors/registry.h"
#include "models/network_parts.h"

#include <stdlib.h>

static void check_kind(const Scope *scope) {
    static const char *const MODELS[] = {"standard", NULL};
    static const char *const OUTPUTS[] = {"ener", NULL};
    static const char *const BRIDGES[] = {"none", "None", "", NULL};
    setting_choice(scope, "type", MODELS);
    setting_choice(scope, "bridging_method", BRIDGES);
    setting(scope, "compress"); // of no effect, unless the file's reader refuses it
    if (setting(scope, "spin"))
        setting_not_implemented(scope, "spin", "spin models are not implemented");
    if (setting(scope, "fitting_net")) {
        Scope fitting = scope_section(scope, "fitting_net");
        setting_choice(&fitting, "type", OUTPUTS);
    }
}

static void load_parts(Network *network, Loader *loader) {
    Scope scope = {.loader = loader, .settings = network->model->settings};
    check_kind(&scope);
    loader_start(loader);

    loader->excluded_pairs = setting_pairs(&scope, "pair_exclude_types");

    Scope section = scope_section(&scope, "descriptor");
    section = scope_module(&section, "descriptor");
    network->descriptor = descriptor_load(&section);
    if (!network->descriptor)
        return;
    section = scope_section(&scope, "fitting_net");
    section = scope_module(&section, "fitting_net");
    network->fitting = fitting_load(&section, network->descriptor);
    network->pair_table = pair_table_load(&scope, network->descriptor);

    settings_ignore(&scope, "data_stat_nbatch data_stat_protect data_stat_full data_bias_nsample "
                            "srtab_add_bias info model_branch_alias finetune_head hessian_mode "
                            "resuming stat_file_dir stat_file stat_file_path enable_compression "
                            "use_compile rcond bridging_r_inner bridging_r_outer");
    tensors_ignore(&scope, "min_nbor_dist");
    settings_finish(&scope);
    loader_finish(loader);
    network->has_optional_tables = loader->has_optional_tables;
}

Network *network_load(const Model *model, Backend *backend, Budget *budget, Error *error) {
    Network *network = calloc(1, sizeof *network);
    if (!network) {
        error_no_memory(error);
        return NULL;
    }
    *network = (Network){.model = model, .backend = backend};
    pool_init(&network->pool, backend, budget);
    Arena names = {.budget = budget};
    Stream stream;
    stream_init(&stream, backend, budget);
    stream_enter(&stream);
    load_parts(network, &(Loader){.stream = &stream,
                                  .pool = &network->pool,
                                  .tensors = model->tensors,
                                  .conventions = &model->conventions,
                                  .tensor_names.arena = &names,
                                  .type_count = model->types.count,
                                  .excluded_types = model->excluded,
                                  .type_names = model->type_names});
    stream_wait(&stream);
    stream_close(&stream);
    arena_free(&names);
    if (!stream.failed)
        return network;
    *error = stream.error;
    network_free(network);
    return NULL;
}

void network_free(Network *network) {
    if (network)
        pool_reset(&network->pool, 0);
    free(network);
}

bool network_has_optional_tables(const Network *network) {
    return network->has_optional_tables;
}

const MemoryPool *network_pool(const Network *network) {
    return &network->pool;
}

NetworkInput network_input(const Network *network, InputKind kind) {
    const Fitting *fitting = &network->fitting;
    const Descriptor *descriptor = network->descriptor;
    if (kind == INPUT_FRAME)
        return (NetworkInput){.array = "fparam",
                              .width = fitting->frame_parameters,
                              .fallback = fitting->default_frame_parameters};
    if (kind == INPUT_ATOM)
        return (NetworkInput){.array = "aparam", .width = fitting->atom_parameters};
    return (NetworkInput){.array = "charge_spin",
                          .width = descriptor->takes_charge_spin ? 2 : 0,
                          .fallback = descriptor->default_charge_spin};
}

bool network_has_charge_spin_in_fparam(const Network *network) {
    return network->model->conventions.charge_spin_in_fparam &&
           network->descriptor->takes_charge_spin && network->fitting.frame_parameters >= 2;
}

// On the CPU, message passing keeps its edges from stage to stage, so its passes are small; and
// where each type has its own net, a pass must have enough atoms of each.
int network_pass_atoms(const Network *network) {
    const Backend *backend = network->backend;
    const Descriptor *descriptor = network->descriptor;
    enum { BLOCKS = 8, BLOCKS_BY_TYPE = 16, FITTING_FLOATS = 1024 }; // the last is for each atom
    if (backend->on_host)
        return backend->block_atoms * (descriptor->stages > 1     ? 1
                                       : network->fitting.by_type ? BLOCKS_BY_TYPE
                                                                  : BLOCKS);
    double floats = descriptor->atom_floats + 2 * descriptor->width + FITTING_FLOATS;
    return (int)CLAMP((double)backend->pass_bytes / sizeof(float) / floats, 1,
                      backend->block_atoms);
}
