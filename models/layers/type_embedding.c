#include "models/layers/type_embedding.h"

#include "models/layers/electrons.h"
#include "models/layers/layers.h"

#include <string.h>

static HostMatrix embed(const Scope *scope, const char *module, HostMatrix inputs,
                        const NetShape *shape) {
    Stream *stream = scope_stream(scope);
    Scope own = scope_module(scope, "%s.embedding.embedding_net", module);
    HostNet net = host_net_load(&own, inputs.columns, shape);
    HostMatrix out = host_matrix_filled(stream, inputs.rows, net.outputs, 0);
    double *buffer = stream_host(stream, NULL, 2 * (size_t)net.widest, sizeof *buffer);
    for (size_t row = 0; buffer && row < (size_t)inputs.rows; row++) {
        memcpy(buffer, inputs.data + row * inputs.columns, inputs.columns * sizeof *buffer);
        memcpy(out.data + row * out.columns, host_net_run(&net, buffer),
               out.columns * sizeof *buffer);
    }
    return out;
}

// The input is each orbital's number of electrons, or else a sign for each spin orbital, scaled to
// a unit vector. The size of the first layer tells which.
static HostMatrix configurations(const Scope *scope, int first_width) {
    const Loader *loader = scope->loader;
    bool by_spin = tensor_size(scope, "type_embedding.embedding.embedding_net.layers.0.matrix") !=
                   (int64_t)ORBITALS * first_width;
    HostMatrix out = host_matrix_filled(loader->stream, loader->type_count,
                                        by_spin ? 2 * ORBITALS : ORBITALS, 0);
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

// It is one linear layer, unless the descriptor has a section for it.
HostMatrix type_embedding_load(const Scope *scope, int width) {
    Stream *stream = scope_stream(scope);
    NetShape shape = {.widths = {.count = 1, .values = &width}};
    if (setting(scope, "type_embedding")) {
        Scope section = scope_section(scope, "type_embedding");
        shape = setting_net_shape(&section, "neuron", shape.widths, false);
        if (shape.widths.count == 0 || shape.widths.values[shape.widths.count - 1] != width)
            setting_fail(&section, "neuron", "expected a last layer of %d", width);
    }
    shape.no_bias = !setting_flag(scope, "use_tebd_bias", false);
    bool by_electrons = setting_flag(scope, "use_econf_tebd", false) && !stream->failed;
    HostMatrix inputs = by_electrons ? configurations(scope, shape.widths.values[0])
                                     : host_matrix_identity(stream, scope->loader->type_count);
    HostMatrix vectors = embed(scope, "type_embedding", inputs, &shape);
    if (scope_conventions(scope)->empty_has_own_type)
        vectors =
            host_matrix_below(stream, vectors, host_matrix_filled(stream, 1, vectors.columns, 0));
    return host_matrix_keep(scope, vectors);
}

HostMatrix number_embedding_load(const Scope *scope, const char *module, int count, int width) {
    return embed(scope, module, host_matrix_identity(scope_stream(scope), count),
                 &(NetShape){.widths = {.count = 1, .values = &width}, .no_bias = true});
}
