#include "formats/checkpoint/torch_model.h"

#include "base/names.h"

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
        return !wanted || strcasecmp(wanted, "Default") == 0 ||
               FAIL(error, "a single-task model has no branch '%s'", wanted);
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

static bool add_tensor(ModelFile *file, const char *name, Node *value, Error *error) {
    if (value->kind == NODE_NULL || strstr(name, "._networks.")) // a second name for the same nets
        return true;
    if (value->kind != NODE_TENSOR)
        return FAIL(error, "%s is not a tensor that can be read", name);
    const char *inner = after(name, "atomic_model.");
    return node_add(&file->arena, file->tensors, inner ? inner : name, value, error);
}

static bool read_checkpoint(ModelFile *file, Node *state, const char *branch, Error *error) {
    file->settings = node_get(node_get(state, "_extra_state"), "model_params");
    if (!node_is(file->settings, NODE_MAP))
        return FAIL(error, "a PyTorch file, but not a DeePMD-kit model");
    const char *prefix = choose_branch(file, branch, error)
                             ? arena_printf(&file->arena, error, "model.%s.",
                                            file->branch ? file->branch : "Default")
                             : NULL;
    for (int i = 0; prefix && i < state->count; i++) {
        const char *name = after(state->entries[i].key, prefix);
        if (name && !add_tensor(file, name, state->entries[i].value, error))
            return false;
    }
    return prefix != NULL;
}

bool torch_model_read(ModelFile *file, Node *root, const char *branch, Error *error) {
    file->tensors = node_new(&file->arena, NODE_MAP, error);
    Node *state = node_get(root, "model");
    return file->tensors && read_checkpoint(file, state ? state : root, branch, error);
}
