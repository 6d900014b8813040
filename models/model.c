#include "models/model.h"

#include "base/frames.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static bool read_types(Model *model, Arena *arena, Error *error) {
    const Node *list = node_take(model->settings, "type_map");
    if (!node_is(list, NODE_LIST) || list->count < 1 || list->count > MAX_TYPES)
        return FAIL(error, "type_map: expected 1 to %d names", MAX_TYPES);
    model->type_names = ARENA_ARRAY(arena, const char *, list->count, error);
    for (int i = 0; model->type_names && i < list->count; i++) {
        const Node *name = list->entries[i].value;
        if (name->kind != NODE_TEXT || strlen(name->text) > MAX_TYPE_NAME)
            return FAIL(error, "type_map: expected names of at most %d bytes", MAX_TYPE_NAME);
        int number = names_add(&model->types, name->text, error);
        if (number != i)
            return number >= 0 && FAIL(error, "type_map: %s is named twice", name->text);
        model->type_names[i] = model->types.names[i].text;
    }
    return model->type_names != NULL;
}

// A model of another output, such as a dipole, has no energy bias, which then counts as zero.
static bool predicts_energy(const Model *model) {
    const Node *kind = node_get(node_get(model->settings, "fitting_net"), "type");
    return !node_is(kind, NODE_TEXT) || strstr(kind->text, "ener");
}

static bool read_bias(Model *model, Arena *arena, Error *error) {
    const Node *node = node_take(model->tensors, "out_bias");
    node_take(model->tensors, "out_std");
    model->predicts_energy = predicts_energy(model);
    if (!node || !model->predicts_energy)
        return true;
    // Its axes are the outputs, the energy first; the types, with a spin model's doubles last; and
    // the widest output's components.
    const Tensor *tensor = node->tensor;
    if (tensor->rank != 3 || tensor->count == 0 || tensor->shape[1] < model->types.count)
        return FAIL(error, "the tensor out_bias does not fit the %d types", model->types.count);
    double *values = ARENA_ARRAY(arena, double, tensor->count, error);
    if (!values || !tensor->read(tensor, values, error))
        return FAIL_IN(error, "the tensor out_bias");
    for (int type = 0; type < model->types.count; type++) {
        model->bias[type] = values[type * tensor->shape[2]];
        if (!isfinite(model->bias[type]))
            return FAIL(error, "the bias of %s is not finite", model->type_names[type]);
    }
    return true;
}

static bool read_excluded(Model *model, Error *error) {
    const Node *list = node_take(model->settings, "atom_exclude_types");
    if (!list || list->kind == NODE_NULL)
        return true;
    bool valid = list->kind == NODE_LIST;
    for (int i = 0; valid && i < list->count; i++) {
        valid = node_is_integer(list->entries[i].value, 0, model->types.count - 1);
        if (valid)
            model->excluded[(int)list->entries[i].value->number] = true;
    }
    return valid ||
           FAIL(error, "atom_exclude_types: expected type numbers below %d", model->types.count);
}

static bool read_presets(Model *model, Error *error) {
    const Node *list = node_get(node_take(model->settings, "preset_out_bias"), "energy");
    for (int type = 0; type < model->types.count; type++)
        model->preset[type] = NAN;
    if (!list || list->kind == NODE_NULL)
        return true;
    bool valid = list->kind == NODE_LIST && list->count == model->types.count;
    for (int type = 0; valid && type < list->count; type++) {
        const Node *value = list->entries[type].value;
        if (value->kind == NODE_LIST && value->count == 1)
            value = value->entries[0].value;
        if (value->kind == NODE_NUMBER)
            model->preset[type] = value->number;
        else if (value->kind == NODE_TEXT)
            text_to_number(value->text, &model->preset[type]);
        valid = value->kind == NODE_NULL || isfinite(model->preset[type]);
    }
    return valid || FAIL(error, "preset_out_bias: expected a number or null for each type");
}

bool model_read(Model *model, Node *settings, Node *tensors, const Node *conventions, Arena *arena,
                Error *error) {
    *model = (Model){.settings = settings,
                     .tensors = tensors,
                     .conventions = conventions_read(conventions),
                     .types.arena = arena};
    if (!read_types(model, arena, error))
        return false;
    model->has_rcond = node_is(node_get(node_get(settings, "fitting_net"), "rcond"), NODE_NUMBER) ||
                       node_is(node_get(settings, "rcond"), NODE_NUMBER);
    model->bias = ARENA_ZEROED(arena, double, model->types.count, error);
    model->preset = ARENA_ZEROED(arena, double, model->types.count, error);
    model->excluded = ARENA_ZEROED(arena, bool, model->types.count, error);
    return model->bias && model->preset && model->excluded && read_bias(model, arena, error) &&
           read_excluded(model, error) && read_presets(model, error);
}
