// Linear layers and stacks of them: activation(x W + b) * timestep, plus x where it is residual.
// The timestep, as DeePMD-kit calls it, is a factor for each column.
#pragma once

#include "models/load/host_matrix.h"

// In float64 on the host. The bias and the timestep are empty if there is none.
typedef struct {
    HostMatrix matrix, bias, timestep;
    Activation activation;
    bool residual;
} HostLayer;

typedef struct {
    HostLayer *layers;
    int count, inputs, outputs, widest;
} HostNet;

// The settings of a stack of layers.
typedef struct {
    Integers widths;
    Activation activation;
    bool resnet_dt; // residual layers have a timestep, the tensor "idt"
    bool no_bias;
    bool residual_only_within; // only layers after the first that keep the width are residual
} NetShape;

// Reads the widths under `key`, the activation, and resnet_dt. The last two arguments are defaults.
NetShape setting_net_shape(const Scope *scope, const char *key, Integers widths, bool resnet_dt);

// The layer whose tensors are NAME.matrix and NAME.bias, in the scratch, with no activation.
HostLayer host_layer_load(const Scope *scope, const char *name, int inputs, int outputs, bool bias);

// A layer is residual if it keeps or doubles the width. The result lives in the scratch.
HostNet host_net_load(const Scope *scope, int inputs, const NetShape *shape);
HostNet host_net_keep(const Scope *scope, HostNet net);

// `in` and `out` must differ.
void host_layer_run(const HostLayer *layer, const double *in, double *out);
// `buffer` holds 2 * net->widest values, and starts with the input. The result lies in it.
const double *host_net_run(const HostNet *net, double *buffer);

// In the backend.
typedef struct {
    Weights weights;
    const float *bias, *timestep;
    Activation activation;
    bool residual;
} Layer;

typedef struct {
    Layer *layers;
    int count;
} Net;

Layer layer_upload(const Scope *scope, HostLayer layer);
Net net_upload(const Scope *scope, HostNet net);
Layer layer_load(const Scope *scope, const char *name, int inputs, int outputs, bool bias,
                 Activation activation);

// The operation that applies the layer, for the caller to add to and run.
Dense layer_dense(const Layer *layer, Matrix in, Matrix out);
void layer_run(Stream *stream, const Layer *layer, Matrix in, Matrix out);

// These return a new matrix in the scratch. A net without layers returns its input.
Matrix layer_apply(Stream *stream, const Layer *layer, Matrix in);
Matrix net_apply(Stream *stream, Net net, Matrix in);

typedef struct {
    const float *gain, *bias;
    float epsilon;
} LayerNorm;

LayerNorm layer_norm_load(const Scope *scope, const char *name, int width, double epsilon);
void layer_norm_run(Stream *stream, const LayerNorm *norm, Matrix in, Matrix out);
