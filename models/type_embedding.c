#include "models/type_embedding.h"

#include "models/electrons.h"
#include "models/layers.h"

static Values embed(const Scope *scope, const char *module, Values inputs, const NetShape *shape) {
    Lane *lane = scope_lane(scope);
    Scope own = scope_module(scope, "%s.embedding.embedding_net", module);
    HostNet net = host_net_load(&own, inputs.columns, shape);
    Values out = values_filled(lane, inputs.rows, net.outputs, 0);
    double *room = lane_host(lane, NULL, 2 * (size_t)net.widest, sizeof *room);
    for (size_t row = 0; room && row < (size_t)inputs.rows; row++) {
        memcpy(room, inputs.data + row * inputs.columns, inputs.columns * sizeof *room);
        memcpy(out.data + row * out.columns, host_net_run(&net, room), out.columns * sizeof *room);
    }
    return out;
}

// Up to 3.0.0b3 the input was each orbital's number of electrons.
static Values configurations(const Scope *scope, int first_width) {
    const Loader *loader = scope->loader;
    bool by_spin = tensor_size(scope, "type_embedding.embedding.embedding_net.layers.0.matrix") !=
                   (int64_t)ORBITALS * first_width;
    Values out =
        values_filled(loader->lane, loader->type_count, by_spin ? 2 * ORBITALS : ORBITALS, 0);
    const double unit = 1 / sqrt(2 * ORBITALS);
    for (size_t type = 0; out.data && type < (size_t)loader->type_count; type++) {
        int electrons[ORBITALS];
        if (!electrons_by_orbital(loader->type_names[type], electrons))
            setting_fail(scope, "use_econf_tebd", "%s is not an element", loader->type_names[type]);
        for (int i = 0; i < out.columns; i++)
            out.data[type * out.columns + i] = !by_spin                       ? electrons[i]
                                               : electrons[i / 2] > 1 - i % 2 ? unit
                                                                              : -unit;
    }
    return out;
}

// It is one linear layer, unless the model came from TensorFlow and has a section for it.
Values type_embedding_load(const Scope *scope, int width) {
    Lane *lane = scope_lane(scope);
    NetShape shape = {.widths = {1, &width}};
    if (setting(scope, "type_embedding")) {
        Scope section = scope_section(scope, "type_embedding");
        shape = setting_net_shape(&section, "neuron", shape.widths, false);
        if (shape.widths.count == 0 || shape.widths.values[shape.widths.count - 1] != width)
            setting_fail(&section, "neuron", "expected a last layer of %d", width);
    }
    shape.no_bias = !setting_flag(scope, "use_tebd_bias", false);
    bool by_electrons = setting_flag(scope, "use_econf_tebd", false) && !lane->failed;
    Values inputs = by_electrons ? configurations(scope, shape.widths.values[0])
                                 : values_identity(lane, scope->loader->type_count);
    Values vectors = embed(scope, "type_embedding", inputs, &shape);
    if (scope->loader->from_tensorflow)
        vectors = values_below(lane, vectors, values_filled(lane, 1, vectors.columns, 0));
    return values_keep(scope, vectors);
}

Values number_embedding_load(const Scope *scope, const char *module, int count, int width) {
    return embed(scope, module, values_identity(scope_lane(scope), count),
                 &(NetShape){.widths = {1, &width}, .no_bias = true});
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
    *self = (TypeVectors){{.width = vectors.columns,
                           .type_columns = vectors.columns,
                           .stages = 1,
                           .begin = begin,
                           .run = run},
                          values_upload(scope, vectors)};
    return descriptors_joined(scope, (Descriptor *[]){descriptor, &self->base}, 2);
}
