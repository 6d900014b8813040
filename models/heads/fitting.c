#include "models/heads/fitting.h"

#include <stdio.h>

static void load_parameters(Fitting *fitting, const Scope *scope) {
    Stream *stream = scope_stream(scope);
    int frame = fitting->frame_parameters = setting_integer(scope, "numb_fparam", 0, 0, MAX_WIDTH);
    int atom = fitting->atom_parameters = setting_integer(scope, "numb_aparam", 0, 0, MAX_WIDTH);
    int cases = setting_integer(scope, "dim_case_embd", 0, 0, MAX_WIDTH);
    if (setting_flag(scope, "use_aparam_as_mask", false) && atom > 0)
        setting_not_implemented(scope, "use_aparam_as_mask", "this option is not implemented");
    HostMatrix mean = {0}, inverse = {0};
    if (frame) {
        mean = tensor_values(scope, "fparam_avg", 1, frame);
        inverse = tensor_values(scope, "fparam_inv_std", 1, frame);
    }
    if (atom) {
        mean = host_matrix_beside(stream, mean, tensor_values(scope, "aparam_avg", 1, atom));
        inverse =
            host_matrix_beside(stream, inverse, tensor_values(scope, "aparam_inv_std", 1, atom));
    }
    fitting->mean = host_matrix_keep(scope, mean);
    fitting->inverse_std = host_matrix_keep(scope, inverse);
    if (cases)
        fitting->case_vector = host_matrix_keep(scope, tensor_values(scope, "case_embd", 1, cases));
    if (setting(scope, "default_fparam") && frame) // the tensor may be absent
        fitting->default_frame_parameters =
            tensor_size(scope, "default_fparam_tensor")
                ? host_matrix_keep(scope, tensor_values(scope, "default_fparam_tensor", 1, frame))
                      .data
                : setting_numbers(scope, "default_fparam", frame);
    tensors_ignore(scope, "default_fparam_tensor");
}

// DeePMD-kit's inputs to the net, and the columns that hold them.
typedef struct {
    int count, columns;
    const int *feature_columns;
} InputLayout;

static InputLayout input_layout(Stream *stream, const Descriptor *descriptor, int extras) {
    const int features = descriptor_features(descriptor);
    int *feature_columns = stream_host(stream, NULL, features + extras, sizeof *feature_columns);
    for (int i = 0; feature_columns && i < features + extras; i++)
        feature_columns[i] = i < features ? descriptor_feature_column(descriptor, i)
                                          : descriptor->width + i - features;
    return (InputLayout){.count = features + extras,
                         .columns = descriptor->width + extras,
                         .feature_columns = feature_columns};
}

// A first layer that is residual needs its input in DeePMD-kit's order, so a layer that reorders
// goes before it.
static FittingNet load_net(const Scope *scope, InputLayout inputs, const NetShape *shape) {
    Stream *stream = scope_stream(scope);
    HostNet hidden = host_net_load(scope, inputs.count, shape);
    char name[32];
    snprintf(name, sizeof name, "layers.%d", hidden.count);
    HostLayer last = host_layer_load(scope, name, hidden.outputs, 1, true);
    HostNet all = {.layers = stream_host(stream, NULL, hidden.count + 2, sizeof(HostLayer))};
    if (stream->failed)
        return (FittingNet){0};
    if (hidden.count > 0 && hidden.layers[0].residual)
        all.layers[all.count++] = (HostLayer){.matrix = host_matrix_identity(stream, inputs.count)};
    for (int i = 0; i < hidden.count; i++)
        all.layers[all.count++] = hidden.layers[i];
    all.layers[all.count++] = (HostLayer){.matrix = last.matrix};
    all.layers[0].matrix = host_matrix_scatter_rows(stream, all.layers[0].matrix,
                                                    inputs.feature_columns, inputs.columns);
    return (FittingNet){.net = net_upload(scope, all), .last_bias = last.bias.data[0]};
}

// atom_ener lists, for some types, the energy of a lone atom.
static bool subtracts_vacuum(const Scope *scope, int type, bool by_type) {
    const Node *list = setting(scope, "atom_ener");
    if (list && list->kind != NODE_LIST)
        setting_fail(scope, "atom_ener", "expected a list");
    bool any = false;
    for (int i = 0; node_is(list, NODE_LIST) && i < list->count; i++)
        any |= list->entries[i].value->kind != NODE_NULL;
    if (scope_conventions(scope)->vacuum_only_for_listed_types)
        return node_is(list, NODE_LIST) &&
               (by_type ? type < list->count && list->entries[type].value->kind != NODE_NULL
                        : list->count > 0);
    return any && (!by_type || type >= list->count || list->entries[type].value->kind != NODE_NULL);
}

Fitting fitting_load(const Scope *scope, const Descriptor *descriptor) {
    Stream *stream = scope_stream(scope);
    const int types = scope->loader->type_count;
    Fitting fitting = {.by_type = descriptor->type_slots != NULL};
    const Integers widths = {.count = 3, .values = (const int[]){128, 128, 128}};
    NetShape shape = setting_net_shape(scope, "neuron", widths, true);
    shape.residual_only_within = scope_conventions(scope)->fitting_residual_only_within;
    fitting.vacuum_columns =
        descriptor->width -
        (scope_conventions(scope)->vacuum_keeps_type_vector ? descriptor->type_columns : 0);
    load_parameters(&fitting, scope);
    fitting.type_bias = host_matrix_keep(scope, tensor_values(scope, "bias_atom_e", types, 1)).data;

    Integers excluded = setting_integers(scope, "exclude_types",
                                         (Integers){.count = 0, .values = &types}, 0, types - 1);
    for (int i = 0; i < excluded.count; i++) // DeePMD-kit repeats atom_exclude_types here
        if (!scope->loader->excluded_types[excluded.values[i]])
            setting_not_implemented(scope, "exclude_types",
                                    "beyond atom_exclude_types, this is not implemented");

    const InputLayout inputs = input_layout(stream, descriptor, fitting_extras(&fitting));
    int count = fitting.by_type ? types : 1;
    fitting.nets = scope_keep(scope, count, sizeof *fitting.nets);
    for (int i = 0; i < count && !stream->failed; i++) {
        PoolMark mark = stream_mark(stream);
        Scope module = scope_module(scope, "filter_layers.networks.%d", i);
        fitting.nets[i] = load_net(&module, inputs, &shape);
        fitting.nets[i].subtracts_vacuum = subtracts_vacuum(scope, i, fitting.by_type);
        stream_rewind(stream, mark);
    }
    // The type and rcond are read with the model's bias; the last five repeat other settings.
    settings_ignore(scope, "precision trainable seed type rcond "
                           "ntypes type_map mixed_types dim_descrpt embedding_width");
    settings_finish(scope);
    return fitting;
}

void fitting_write_extras(const Fitting *fitting, const double *frame_parameters,
                          const double *atom_parameters, double *out) {
    int frame = fitting->frame_parameters, both = frame + fitting->atom_parameters;
    for (int i = 0; i < both; i++)
        out[i] = ((i < frame ? frame_parameters[i] : atom_parameters[i - frame]) -
                  fitting->mean.data[i]) *
                 fitting->inverse_std.data[i];
    for (int i = 0; i < fitting->case_vector.columns; i++)
        out[both + i] = fitting->case_vector.data[i];
}

static const float *evaluate(Stream *stream, Net net, Matrix inputs) {
    return stream_download(stream, net_apply(stream, net, inputs).data, inputs.rows, sizeof(float));
}

void fitting_run(const Fitting *fitting, Stream *stream, Matrix inputs, const int32_t *types,
                 double *energies) {
    const FittingNet *net = &fitting->nets[fitting->by_type ? types[0] : 0];
    const float *values = evaluate(stream, net->net, inputs);
    const float *vacuum = NULL;
    if (net->subtracts_vacuum) {
        run_dense(stream,
                  &(Dense){.out = rows_of(matrix_columns(inputs, 0, fitting->vacuum_columns))});
        vacuum = evaluate(stream, net->net, inputs);
    }
    for (int i = 0; i < inputs.rows && !stream->failed; i++)
        energies[i] = (double)values[i] + (vacuum ? -vacuum[i] : net->last_bias) +
                      fitting->type_bias[types[i]];
}
