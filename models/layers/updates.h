// How DPA-2 and DPA-3 add the n results of a layer to a representation:
//
//   new = keep * old + the sum of scales[i] * result i
//
//   update_style   keep              scales
//   res_avg        1 / sqrt(n + 1)   1 / sqrt(n + 1)
//   res_incr       1                 1 / sqrt(n)
//   res_residual   1                 learnt, for each column
#pragma once

#include "models/layers/layers.h"

typedef enum { STYLE_AVERAGE, STYLE_INCREMENT, STYLE_RESIDUAL } UpdateStyle;

typedef struct {
    float keep;
    const float **scales;
} Updates;

// Reads update_style, and accepts the settings that only initialise the learnt scales.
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
} UpdateSum;

static inline UpdateSum update_sum(const Updates *updates, Matrix old, Matrix out) {
    return (UpdateSum){.updates = updates, .so_far = old, .out = out};
}

// Runs an operation that gives the next result, but has no scale, residual or output yet.
void update_with(Stream *stream, UpdateSum *updating, Dense result);
void update_with_layer(Stream *stream, UpdateSum *updating, const Layer *layer, Matrix in);
void update_with_rows(Stream *stream, UpdateSum *updating, Matrix rows);
