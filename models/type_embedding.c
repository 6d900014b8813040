#include "models/type_embedding.h"

#include "models/electrons.h"
#include "models/layers.h"

// Applies the module's one linear layer to each row.
static Values embed(const Scope *scope, const char *module, Values inputs, int width, bool bias) {
    Scope net = scope_module(scope, "%s.embedding.embedding_net", module);
    HostLayer layer = host_layer_load(&net, "layers.0", inputs.columns, width, bias);
    layer.residual = width == inputs.columns || width == 2 * inputs.columns;
    Values out = values_filled(scope_lane(scope), inputs.rows, width, 0);
    for (size_t row = 0; !scope_failed(scope) && row < (size_t)inputs.rows; row++)
        host_layer_run(&layer, inputs.data + row * inputs.columns, out.data + row * width);
    return out;
}

static Values configurations(const Scope *scope) {
    const Loader *loader = scope->loader;
    Values out = values_filled(loader->lane, loader->type_count, ELECTRON_FEATURES, 0);
    for (size_t type = 0; out.data && type < (size_t)loader->type_count; type++)
        if (!electron_features(loader->type_names[type], out.data + type * ELECTRON_FEATURES))
            setting_fail(scope, "use_econf_tebd", "%s is not an element", loader->type_names[type]);
    return out;
}

Values type_embedding_load(const Scope *scope, int width) {
    Values inputs = setting_flag(scope, "use_econf_tebd", false)
                        ? configurations(scope)
                        : values_identity(scope_lane(scope), scope->loader->type_count);
    bool bias = setting_flag(scope, "use_tebd_bias", false);
    return values_keep(scope, embed(scope, "type_embedding", inputs, width, bias));
}

Values number_embedding_load(const Scope *scope, const char *module, int count, int width) {
    return embed(scope, module, values_identity(scope_lane(scope), count), width, false);
}

typedef struct {
    Descriptor base;
    Matrix vectors;
} TypeVectors;

static void *begin(Descriptor *descriptor, Lane *lane, const Pass *pass) {
    (void)descriptor, (void)lane, (void)pass;
    return NULL;
}

static void run(const Descriptor *descriptor, void *state, Lane *lane, Block *block, int stage,
                Matrix out) {
    (void)state, (void)stage;
    run_copy(lane, block_types(block, ((const TypeVectors *)descriptor)->vectors), out);
}

Descriptor *with_type_vectors(const Scope *scope, Descriptor *descriptor, Values vectors,
                              bool by_default) {
    if (!setting_flag(scope, "concat_output_tebd", by_default))
        return descriptor;
    TypeVectors *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (TypeVectors){{.width = vectors.columns, .stages = 1, .begin = begin, .run = run},
                          values_upload(scope, vectors)};
    return descriptors_joined(scope, (Descriptor *[]){descriptor, &self->base}, 2);
}
