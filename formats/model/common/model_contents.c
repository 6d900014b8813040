#include "formats/model/common/model_contents.h"

bool model_file_add_convention(ModelFile *file, const char *key, Error *error) {
    Arena *arena = &file->arena;
    return node_add(arena, file->conventions, key, node_number(arena, NODE_BOOL, true, error),
                    error);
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
