#include "formats/model/torch/pt_expt.h"

#include "base/util.h"
#include "formats/model/common/tensor_names.h"

#include <fnmatch.h>
#include <string.h>

#define GRAPH_SWITCH "graph_lower_disabled"

bool pt_expt_wrote(const Node *state) {
    for (int i = 0; i < state->count; i++)
        if (fnmatch("*.w", state->entries[i].key, 0) == 0) // pt says "matrix"
            return true;
    return false;
}

static bool is_redundant(const char *name) {
    // The first two are a compiled model's copies. Only the whole descriptor's switch is obeyed.
    static const char *const PATTERNS[] = {"compiled_forward_lower.*",
                                           "_task_*",
                                           "*.type_mask",
                                           "*.econf_tebd",
                                           "*.mapping_list.*",
                                           "*.zbl_weight",
                                           "*.nlist_cut_idx.*",
                                           "*.descrpt_list.*." GRAPH_SWITCH,
                                           "*.models.*." GRAPH_SWITCH};
    for (int i = 0; i < COUNT_OF(PATTERNS); i++)
        if (fnmatch(PATTERNS[i], name, 0) == 0)
            return true;
    return false;
}

static const char *part_in_pt(const char *part) {
    static const char *const NAMES[][2] = {{"original_model", ""}, // within a compiled model
                                           {"_module_networks", "networks"},
                                           {"embedding_net", "embedding.embedding_net"},
                                           {"_min_nbor_dist", "min_nbor_dist"}};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(part, NAMES[i][0]) == 0)
            return NAMES[i][1];
    return tensor_part_in_torch(part);
}

bool pt_expt_add_tensor(ModelFile *file, const char *name, Node *tensor, Error *error) {
    if (is_redundant(name))
        return true;
    char *rest = arena_printf(&file->arena, error, "%s", name);
    if (!rest)
        return false;
    int steps = 0;
    TensorWalk walk = {.steps = &steps};
    for (const char *part; (part = strsep(&rest, "."));) {
        TensorWalk inner;
        if (!tensor_walk_into(&walk, part_in_pt(part), 0, &inner, error))
            return false;
        walk = inner;
    }
    return model_file_add_tensor(file, walk.name, tensor, error);
}

static bool has_pair_table(const Node *settings) {
    return node_is(node_get(settings, "use_srtab"), NODE_TEXT);
}

static bool has_zero_mean(const Node *block) {
    const Node *setting = node_get(block, "set_davg_zero");
    return !setting || node_is_true(setting);
}

// Whether pt_expt gives the network a graph of all neighbours, in place of a list of `sel`.
static bool takes_graph(const Node *settings) {
    const Node *descriptor = node_get(settings, "descriptor"), *type = node_get(descriptor, "type");
    const Node *repinit = node_get(descriptor, "repinit");
    if (has_pair_table(settings))
        return false;
    if (node_says(type, "dpa2"))
        return !node_is_true(node_get(repinit, "use_three_body")) && has_zero_mean(repinit) &&
               has_zero_mean(node_get(descriptor, "repformer"));
    return node_says(type, "dpa1") || node_says(type, "se_atten") || node_says(type, "se_atten_v2");
}

// Where a descriptor cuts shorter lists from the model's, pt_expt first closes the gaps that
// excluded pairs have left. pt lets those keep their slots.
static bool refuse_excluded_pairs(ModelFile *file, Error *error) {
    const Node *pairs = node_get(file->settings, "pair_exclude_types");
    const Node *type = node_get(node_get(file->settings, "descriptor"), "type");
    const bool cuts = node_says(type, "dpa2") || node_says(type, "dpa3") ||
                      node_says(type, "hybrid") || has_pair_table(file->settings);
    return !cuts || !node_is(pairs, NODE_LIST) || pairs->count == 0 ||
           model_file_refuse_setting(file, "pair_exclude_types",
                                     "not implemented for this network in a pt_expt checkpoint",
                                     error);
}

bool pt_expt_add_conventions(ModelFile *file, Error *error) {
    const Node *node = node_take(file->tensors, "descriptor." GRAPH_SWITCH);
    double disabled = 0;
    if (node && node->tensor->count != 1)
        return FAIL(error, "the tensor " GRAPH_SWITCH " is not one value");
    if (node && !node->tensor->read(node->tensor, &disabled, error))
        return FAIL_IN(error, "the tensor " GRAPH_SWITCH);
    return disabled == 0 && takes_graph(file->settings)
               ? model_file_add_convention(file, "sel_only_normalizes", error)
               : refuse_excluded_pairs(file, error);
}
