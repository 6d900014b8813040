#include "formats/model/torch/torch_model.h"

#include "base/names.h"
#include "base/trees/json_tree.h"
#include "base/util.h"
#include "formats/model/common/tensor_names.h"
#include "formats/model/torch/pt_expt.h"
#include "formats/model/torch/torch_archive.h"

#include <string.h>
#include <strings.h>

static bool is_called(const Entry *branch, const char *name,
                      int (*compare)(const char *, const char *)) {
    const Node *aliases = node_get(branch->value, "model_branch_alias");
    for (int i = 0; node_is(aliases, NODE_LIST) && i < aliases->count; i++) {
        const Node *alias = aliases->entries[i].value;
        if (alias->kind == NODE_TEXT && compare(alias->text, name) == 0)
            return true;
    }
    return compare(branch->key, name) == 0;
}

static bool list_branches(ModelFile *file, const Node *branches, const char *wanted, Error *error) {
    char text[sizeof error->message - 300];
    Names names = {.arena = &file->arena};
    for (int i = 0; i < branches->count; i++)
        if (names_add(&names, branches->entries[i].key, error) < 0)
            return false;
    names_join(&names, text, sizeof text);
    if (wanted)
        return FAIL(error, "there is no branch '%s'; the branches are %s", wanted, text);
    return FAIL(error, "a multi-task model; choose a branch with --model-branch: %s", text);
}

// As in DeePMD-kit, a name or alias that differs only in case is the second choice.
static bool choose_branch(ModelFile *file, const char *wanted, Error *error) {
    const Node *branches = node_get(file->settings, "model_dict");
    if (!node_is(branches, NODE_MAP))
        return true;
    for (int loose = 0; loose < 2; loose++)
        for (const Entry *each = branches->entries; each < branches->entries + branches->count;
             each++)
            if (wanted ? is_called(each, wanted, loose ? strcasecmp : strcmp)
                       : branches->count == 1) {
                file->branch = each->key;
                file->settings = each->value;
                return true;
            }
    return list_branches(file, branches, wanted, error);
}

static const char *after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static bool read_state_dict(ModelFile *file, Node *state, const char *branch, Error *error) {
    file->settings = node_get(node_get(state, "_extra_state"), "model_params");
    if (!node_is(file->settings, NODE_MAP))
        return FAIL(error, "a PyTorch file, but not a DeePMD-kit model");
    file->is_pt_expt = pt_expt_wrote(state);
    const char *prefix = choose_branch(file, branch, error)
                             ? arena_printf(&file->arena, error, "model.%s.",
                                            file->branch ? file->branch : "Default")
                             : NULL;
    for (int i = 0; prefix && i < state->count; i++) {
        const char *name = after(state->entries[i].key, prefix);
        Node *value = state->entries[i].value;
        if (name && value->kind != NODE_TENSOR && value->kind != NODE_NULL)
            return FAIL(error, "%s is not a tensor that can be read", name);
        if (name && value->kind == NODE_TENSOR &&
            !(file->is_pt_expt ? pt_expt_add_tensor : model_file_add_tensor)(file, name, value,
                                                                             error))
            return false;
    }
    return prefix != NULL;
}

// A frozen module also keeps what a checkpoint leaves out, since it follows from the settings.
static bool is_derived(const char *key, const Tensor *tensor) {
    static const char *const NAMES[] = {"econf_tebd", "zbl_weight", "rcuts", "nsels"};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(key, NAMES[i]) == 0)
            return true;
    return tensor->type > NUMBER_BF16; // masks and indexes
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool collect(ModelFile *file, const TensorWalk *walk, const Node *module, Error *error) {
    for (const Entry *each = module->entries; each < module->entries + module->count; each++) {
        Node *value = each->value;
        bool is_module = value->kind == NODE_MAP && value->count > 0;
        bool is_weight = value->kind == NODE_TENSOR && !is_derived(each->key, value->tensor);
        TensorWalk inner;
        if (!tensor_walk_into(walk, each->key, 0, &inner, error) ||
            (is_module && !collect(file, &inner, value, error)) ||
            (is_weight && !model_file_add_tensor(file, inner.name, value, error)))
            return false;
    }
    return true;
}

// A model that was converted from TensorFlow still carries that training input, whose defaults
// differ. What the frozen modules hold is what runs.
static bool take_attributes(ModelFile *file, const Node *module, Node *section, Error *error) {
    static const char *const KEYS[] = {"temperature",   "ln_eps",        "scaling_factor",
                                       "normalize",     "tebd_dim",      "concat_output_tebd",
                                       "type_one_side", "use_tebd_bias", "smin_alpha"};
    for (int i = 0; section && i < COUNT_OF(KEYS); i++) {
        Node *value = node_get(module, KEYS[i]);
        if (value && !node_add(&file->arena, section, KEYS[i], value, error))
            return false;
    }
    return true;
}

static bool read_frozen(ModelFile *file, const Node *root, const Node *script, Error *error) {
    Arena *arena = &file->arena;
    if (!node_is(script, NODE_TEXT) || !script->text[0])
        return FAIL(error, "the frozen model does not record its settings");
    file->settings = json_tree_parse(script->text, strlen(script->text), arena, error);
    if (!file->settings)
        return FAIL_IN(error, "model_def_script");
    if (torch_archive_has(file->archive, "extra/data_modifier.pth") &&
        !node_add(arena, file->settings, "modifier", node_number(arena, NODE_BOOL, 1, error),
                  error))
        return false;
    const Node *atomic = node_get(root, "atomic_model"), *module = node_get(atomic, "descriptor");
    Node *descriptor = node_get(file->settings, "descriptor");
    int steps = 0;
    return take_attributes(file, atomic, file->settings, error) &&
           (!node_get(module, "se_atten") ||
            (take_attributes(file, node_get(module, "se_atten"), descriptor, error) &&
             take_attributes(file, module, descriptor, error))) &&
           collect(file, &(TensorWalk){.steps = &steps}, root, error);
}

bool torch_model_read(ModelFile *file, const char *branch, Error *error) {
    file->archive = torch_archive_open(file->path, &file->arena, error);
    if (!file->archive)
        return false;
    Node *root = torch_archive_root(file->archive), *state = node_get(root, "model");
    const Node *script = node_get(root, "model_def_script");
    if (script)
        return read_frozen(file, root, script, error);
    if (!read_state_dict(file, state ? state : root, branch, error))
        return false;
    if (file->is_pt_expt)
        return pt_expt_add_conventions(file, error);
    // DeePMD-kit 3.2 and older train with the default smin_alpha, whatever the input says.
    return (!node_get(file->settings, "smin_alpha") ||
            node_set(&file->arena, file->settings, "smin_alpha",
                     node_number(&file->arena, NODE_NUMBER, 0.1, error), error));
}
