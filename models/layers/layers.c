#include "models/layers/layers.h"

#include "base/util.h"

#include <stdio.h>

NetShape setting_net_shape(const Scope *scope, const char *key, Integers widths, bool resnet_dt) {
    NetShape shape = {.widths = setting_integers(scope, key, widths, 1, MAX_WIDTH),
                      .activation = setting_activation(scope, "tanh"),
                      .resnet_dt = setting_flag(scope, "resnet_dt", resnet_dt)};
    if (shape.widths.count > MAX_LAYERS)
        setting_fail(scope, key, "expected at most %d layers", MAX_LAYERS);
    return shape;
}

HostLayer host_layer_load(const Scope *scope, const char *name, int inputs, int outputs,
                          bool bias) {
    Scope module = scope_module(scope, "%s", name);
    HostLayer layer = {.matrix = tensor_values(&module, "matrix", inputs, outputs)};
    if (bias)
        layer.bias = tensor_values(&module, "bias", 1, outputs);
    return layer;
}

HostNet host_net_load(const Scope *scope, int inputs, const NetShape *shape) {
    HostNet net = {.inputs = inputs, .outputs = inputs, .widest = inputs};
    net.layers = stream_host(scope_stream(scope), NULL, shape->widths.count, sizeof *net.layers);
    for (; !scope_failed(scope) && net.count < shape->widths.count; net.count++) {
        char name[32];
        int width = shape->widths.values[net.count];
        snprintf(name, sizeof name, "layers.%d", net.count);
        Scope module = scope_module(scope, "%s", name);
        HostLayer *layer = &net.layers[net.count];
        *layer = host_layer_load(scope, name, net.outputs, width, !shape->no_bias);
        layer->activation = shape->activation;
        layer->residual = shape->residual_only_within
                              ? width == net.outputs && net.count > 0
                              : width == net.outputs || width == 2 * net.outputs;
        if (layer->residual && shape->resnet_dt)
            layer->timestep = tensor_values(&module, "idt", 1, width);
        net.outputs = width;
        net.widest = MAX(net.widest, width);
    }
    return net;
}

HostNet host_net_keep(const Scope *scope, HostNet net) {
    HostLayer *layers = scope_keep(scope, net.count, sizeof *layers);
    for (int i = 0; layers && i < net.count; i++) {
        layers[i] = net.layers[i];
        layers[i].matrix = host_matrix_keep(scope, layers[i].matrix);
        layers[i].bias = host_matrix_keep(scope, layers[i].bias);
        layers[i].timestep = host_matrix_keep(scope, layers[i].timestep);
    }
    net.layers = layers;
    return net;
}

void host_layer_run(const HostLayer *layer, const double *restrict in, double *restrict out) {
    const int inputs = layer->matrix.rows, outputs = layer->matrix.columns;
    for (int i = 0; i < outputs; i++)
        out[i] = layer->bias.columns ? layer->bias.data[i] : 0;
    for (int input = 0; input < inputs; input++) {
        const double *row = layer->matrix.data + (size_t)input * outputs;
        for (int i = 0; i < outputs; i++)
            out[i] += in[input] * row[i];
    }
    for (int i = 0; i < outputs; i++) {
        out[i] = activate(&layer->activation, out[i]);
        if (layer->timestep.columns)
            out[i] *= layer->timestep.data[i];
        if (layer->residual)
            out[i] += in[i < inputs ? i : i - inputs];
    }
}

const double *host_net_run(const HostNet *net, double *buffer) {
    size_t widest = net->widest;
    for (size_t i = 0; i < (size_t)net->count; i++)
        host_layer_run(&net->layers[i], buffer + i % 2 * widest, buffer + (i + 1) % 2 * widest);
    return buffer + net->count % 2 * widest;
}

Layer layer_upload(const Scope *scope, HostLayer layer) {
    return (Layer){
        .weights = host_matrix_upload_weights(scope, layer.matrix),
        .bias = layer.bias.columns ? host_matrix_upload(scope, layer.bias).data : NULL,
        .timestep = layer.timestep.columns ? host_matrix_upload(scope, layer.timestep).data : NULL,
        .activation = layer.activation,
        .residual = layer.residual};
}

Net net_upload(const Scope *scope, HostNet net) {
    Layer *layers = scope_keep(scope, net.count, sizeof *layers);
    for (int i = 0; layers && i < net.count; i++)
        layers[i] = layer_upload(scope, net.layers[i]);
    return (Net){.layers = layers, .count = net.count};
}

Layer layer_load(const Scope *scope, const char *name, int inputs, int outputs, bool bias,
                 Activation activation) {
    HostLayer layer = host_layer_load(scope, name, inputs, outputs, bias);
    layer.activation = activation;
    return layer_upload(scope, layer);
}

Dense layer_dense(const Layer *layer, Matrix in, Matrix out) {
    return (Dense){.in = in,
                   .weights = layer->weights,
                   .bias = layer->bias,
                   .activation = layer->activation,
                   .column_scale = layer->timestep,
                   .residual = layer->residual ? in : (Matrix){0},
                   .residual_weight = 1,
                   .out = rows_of(out)};
}

void layer_run(Stream *stream, const Layer *layer, Matrix in, Matrix out) {
    Dense dense = layer_dense(layer, in, out);
    run_dense(stream, &dense);
}

Matrix layer_apply(Stream *stream, const Layer *layer, Matrix in) {
    Matrix out = stream_matrix(stream, NULL, in.rows, layer->weights.outputs);
    layer_run(stream, layer, in, out);
    return out;
}

Matrix net_apply(Stream *stream, Net net, Matrix in) {
    for (int i = 0; i < net.count; i++)
        in = layer_apply(stream, &net.layers[i], in);
    return in;
}

LayerNorm layer_norm_load(const Scope *scope, const char *name, int width, double epsilon) {
    HostLayer norm = host_layer_load(scope, name, 1, width, true);
    return (LayerNorm){.gain = host_matrix_upload(scope, norm.matrix).data,
                       .bias = host_matrix_upload(scope, norm.bias).data,
                       .epsilon = (float)epsilon};
}

void layer_norm_run(Stream *stream, const LayerNorm *norm, Matrix in, Matrix out) {
    run_normalize(stream, &(Normalize){.in = in,
                                       .gain = norm->gain,
                                       .bias = norm->bias,
                                       .epsilon = norm->epsilon,
                                       .out = out});
}
