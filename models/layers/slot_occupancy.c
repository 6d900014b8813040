#include "models/layers/slot_occupancy.h"

#include "base/util.h"

#include <math.h>

#define LEAST_SWITCH 1e-15 // so that each edge has some share, and a large enough u fills its slot

enum { MAX_STEPS = 200 };

// Newton's method for u. The sum is concave and rises with u, so steps from 0 never overshoot.
static void share_slots(const float *geometry, int stride, int count, int slots, float *shares) {
    double u = 0;
    for (int step = 0; step < MAX_STEPS; step++) {
        double filled = 0, slope = 0;
        for (int i = 0; i < count; i++) {
            const double sw = fmax(geometry[(size_t)i * stride + EDGE_SWITCH], LEAST_SWITCH);
            const double t = fmin(u * sw, 1), share = t * (2 - t);
            shares[i] = (float)share;
            filled += share;
            slope += 2 * sw * (1 - t);
        }
        if (slots - filled < 1e-9 * slots)
            return;
        u += (slots - filled) / slope;
    }
}

Matrix slot_occupancies(Stream *stream, MemoryPool *pool, const Graph *graph, int slots) {
    int most = 0;
    for (int i = 0; i < graph->segments.count; i++)
        most = MAX(most, graph_degree(graph, i));
    if (most <= slots)
        return (Matrix){0};
    PoolMark mark = stream_mark(stream);
    const int stride = graph->geometry.stride;
    const float *geometry =
        stream_download(stream, graph->geometry.data, (size_t)graph->edges * stride, sizeof(float));
    float *shares = stream_host(stream, NULL, graph->edges, sizeof *shares);
    for (int i = 0; i < graph->edges && !stream->failed; i++)
        shares[i] = 1;
    for (int i = 0; i < graph->segments.count && !stream->failed; i++) {
        const int first = graph->host_first[i], count = graph_degree(graph, i);
        if (count > slots && !stream->backend->dry_run)
            share_slots(geometry + (size_t)first * stride, stride, count, slots, shares + first);
    }
    float *data = stream_upload(stream, pool, shares, graph->edges, sizeof *shares);
    stream_rewind(stream, mark);
    return (Matrix){.data = data, .rows = graph->edges, .columns = 1, .stride = 1};
}
