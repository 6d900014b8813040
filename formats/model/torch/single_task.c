#include "formats/model/torch/single_task.h"

#include "base/elements.h"
#include "base/names.h"
#include "formats/model/torch/torch_archive.h"
#include "formats/model/torch/torch_writer.h"

#include <string.h>

static Node *state_of(const ModelFile *file) {
    Node *root = file->archive ? torch_archive_root(file->archive) : NULL;
    Node *state = node_get(root, "model") ? node_get(root, "model") : root;
    return node_get(state, "_extra_state") ? state : NULL;
}

bool single_task_check(const ModelFile *file, Error *error) {
    return state_of(file) || FAIL(error, "%s: --single-task needs a .pt checkpoint", file->path);
}

static bool observe(ModelFile *file, const char *const *observed, int count, Error *error) {
    Arena *arena = &file->arena;
    Node *info = node_get(file->settings, "info");
    const Node *old = node_get(info, "observed_type");
    Names all = {.arena = arena};
    for (int i = 0; i < count + (node_is(old, NODE_LIST) ? old->count : 0); i++) {
        const Node *item = i < count ? NULL : old->entries[i - count].value;
        if ((!item || item->kind == NODE_TEXT) &&
            names_add(&all, item ? item->text : observed[i], error) < 0)
            return false;
    }
    const char **names = ARENA_ARRAY(arena, const char *, all.count, error);
    Node *list = node_new(arena, NODE_LIST, error);
    info = node_is(info, NODE_MAP) ? info : node_new(arena, NODE_MAP, error);
    if (!names || !list || !info)
        return false;
    for (int i = 0; i < all.count; i++)
        names[i] = all.names[i].text;
    elements_sort(names, all.count);
    for (int i = 0; i < all.count; i++)
        if (!node_add(arena, list, NULL, node_text(arena, names[i], strlen(names[i]), error),
                      error))
            return false;
    return node_set(arena, info, "observed_type", list, error) &&
           node_set(arena, file->settings, "info", info, error);
}

static Node *changed(ModelFile *file, const Node *old, const double *by_type, int types,
                     Error *error) {
    Tensor tensor = *old->tensor;
    const double *values = model_file_changed_values(&tensor, by_type, types, &file->arena, error);
    tensor.type = NUMBER_F64;
    tensor.read = NULL;
    return values ? node_tensor(&file->arena, &tensor, values, error) : NULL;
}

static bool add_tensors(ModelFile *file, const NewBias *bias, Node *to, Error *error) {
    const Node *state = state_of(file);
    const char *prefix =
        arena_printf(&file->arena, error, "model.%s.", file->branch ? file->branch : "Default");
    for (const Entry *each = state->entries; prefix && each < state->entries + state->count;
         each++) {
        if (strncmp(each->key, prefix, strlen(prefix)) != 0)
            continue;
        Node *value = each->value;
        if (value == node_get(file->tensors, "out_bias"))
            value = changed(file, value, bias->bias, bias->types, error);
        else if (value == node_get(file->tensors, "out_std"))
            value = changed(file, value, bias->std, bias->types, error);
        const char *key =
            arena_printf(&file->arena, error, "model.Default.%s", each->key + strlen(prefix));
        if (!key || !node_add(&file->arena, to, key, value, error))
            return false;
    }
    return prefix != NULL;
}

bool single_task_write(ModelFile *file, const NewBias *bias, const char *const *observed,
                       int observed_count, FILE *out, Error *error) {
    Arena *arena = &file->arena;
    Node *root = node_new(arena, NODE_MAP, error), *state = node_new(arena, NODE_MAP, error);
    Node *extra = node_new(arena, NODE_MAP, error), *infos = node_new(arena, NODE_MAP, error);
    return root && state && extra && infos && observe(file, observed, observed_count, error) &&
           add_tensors(file, bias, state, error) &&
           node_add(arena, infos, "lr", node_number(arena, NODE_NUMBER, 0, error), error) &&
           node_add(arena, infos, "step", node_integer(arena, 0, error), error) &&
           node_add(arena, extra, "model_params", file->settings, error) &&
           node_add(arena, extra, "train_infos", infos, error) &&
           node_add(arena, state, "_extra_state", extra, error) &&
           node_add(arena, root, "model", state, error) &&
           node_add(arena, root, "optimizer", node_new(arena, NODE_NULL, error), error) &&
           torch_write(root, arena->budget, out, error);
}
