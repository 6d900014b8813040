#include "models/layers/updates.h"

#include <stdio.h>

UpdateStyle setting_update_style(const Scope *scope, UpdateStyle fallback) {
    static const char *const STYLES[] = {"res_avg", "res_incr", "res_residual", NULL};
    settings_ignore(scope, "update_residual update_residual_init");
    return setting(scope, "update_style")
               ? (UpdateStyle)setting_choice(scope, "update_style", STYLES)
               : fallback;
}

Updates updates_load(const Scope *scope, UpdateStyle style, const char *name, int count, int width,
                     int stored_width) {
    Stream *stream = scope_stream(scope);
    double share = 1 / sqrt(count + (style == STYLE_AVERAGE));
    Updates updates = {.keep = style == STYLE_AVERAGE ? (float)share : 1,
                       .scales = scope_keep(scope, count, sizeof *updates.scales)};
    for (int i = 0; i < count && !stream->failed; i++) {
        char tensor[NAME_SIZE];
        snprintf(tensor, sizeof tensor, "%s.%d", name, i);
        HostMatrix scale = style == STYLE_RESIDUAL
                               ? tensor_values(scope, tensor, 1, stored_width)
                               : host_matrix_filled(stream, 1, stored_width, share);
        updates.scales[i] = host_matrix_upload(scope, host_matrix_columns(stream, scale, 0, width,
                                                                          stored_width > 1))
                                .data;
    }
    return updates;
}

void update_with(Stream *stream, UpdateSum *updating, Dense result) {
    result.column_scale = updating->updates->scales[updating->count];
    result.residual = updating->so_far;
    result.residual_weight = updating->count++ == 0 ? updating->updates->keep : 1;
    result.out = rows_of(updating->out);
    run_dense(stream, &result);
    updating->so_far = updating->out;
}

void update_with_layer(Stream *stream, UpdateSum *updating, const Layer *layer, Matrix in) {
    update_with(stream, updating, layer_dense(layer, in, updating->out));
}

void update_with_rows(Stream *stream, UpdateSum *updating, Matrix rows) {
    update_with(stream, updating, (Dense){.addends = {rows_of(rows)}});
}
