#include "formats/model/common/model_contents.h"

#include <string.h>

bool model_file_add_convention(ModelFile *file, const char *key, Error *error) {
    Arena *arena = &file->arena;
    return node_add(arena, file->conventions, key, node_number(arena, NODE_BOOL, true, error),
                    error);
}

bool model_file_refuse_setting(ModelFile *file, const char *path, const char *why, Error *error) {
    Arena *arena = &file->arena;
    Node *refusals = node_get(file->conventions, "not_implemented");
    if (!refusals) {
        refusals = node_new(arena, NODE_MAP, error);
        if (!node_add(arena, file->conventions, "not_implemented", refusals, error))
            return false;
    }
    return node_add(arena, refusals, path, node_text(arena, why, strlen(why), error), error);
}

double *model_file_changed_values(const Tensor *tensor, const double *by_type, int types,
                                  Arena *arena, Error *error) {
    double *values = ARENA_ARRAY(arena, double, tensor->count, error);
    if (!values || !tensor->read(tensor, values, error))
        return NULL;
    for (int type = 0; type < types; type++)
        values[type * tensor->shape[2]] = by_type[type];
    return values;
}
