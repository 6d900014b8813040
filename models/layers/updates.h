// How DPA-2 and DPA-3 add a layer's results to a representation:
// new = keep * old + the sum of scales[i] * result i.
#pragma once

#include "models/layers/layers.h"

typedef enum { STYLE_AVERAGE, STYLE_INCREMENT, STYLE_RESIDUAL } UpdateStyle;

typedef struct {
    float keep;
    const float **scales;
} Updates;

// Reads update_style, and accepts the settings that only start the residuals off.
UpdateStyle setting_update_style(const Scope *scope, UpdateStyle fallback);

// With STYLE_RESIDUAL, the scales are the tensors NAME.0, NAME.1, ... of `stored_width` values:
// `width`, or 1 for all columns.
Updates updates_load(const Scope *scope, UpdateStyle style, const char *name, int count, int width,
                     int stored_width);

// Adds the results in order. `so_far` starts as the old values. Each result writes the sum to
// `out`, which may be changed between results; it may be the old values once none needs them.
typedef struct {
    const Updates *updates;
    Matrix so_far, out;
    int count;
} Updating;

// Runs an operation that gives the next result, but has no scale, residual or output yet.
void update_with(Stream *stream, Updating *updating, Dense result);
void update_with_layer(Stream *stream, Updating *updating, const Layer *layer, Matrix in);
void update_with_rows(Stream *stream, Updating *updating, Matrix rows);
