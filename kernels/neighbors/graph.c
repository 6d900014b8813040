#include "kernels/neighbors/graph.h"

#include "base/util.h"
#include "kernels/neighbors/pairs.h"

// Counts are 32 bits wide. More than this fails as a lack of memory, so that the pass is split.
static void check_count(Stream *stream, int64_t count, const char *what) {
    if (count <= INT32_MAX || stream->failed)
        return;
    STREAM_FAIL(stream, "more than 2^31 %s at once", what);
    stream->error.code = ERROR_OUT_OF_MEMORY;
}

Graph graph_build(Stream *stream, MemoryPool *pool, const Cells *cells, const EdgeRule *rule,
                  int first_atom, int centres, int too_close[2], bool *truncated) {
    PoolMark mark = stream_mark(stream);
    NeighborSearch search = {
        .cells = *cells, .rule = *rule, .first_atom = first_atom, .centres = centres};
    search.rule.max_neighbors = MIN(rule->max_neighbors, cells->max_candidates);
    search.nlist_stride =
        MIN(search.rule.max_neighbors, rule->slots) + (rule->type_slots ? rule->type_count : 1);
    search.nlist =
        stream_device(stream, NULL, (size_t)centres * search.nlist_stride, sizeof(int32_t));
    search.counts = stream_device(stream, NULL, centres, sizeof(NeighborCount));
    run_choose_edges(stream, &search);

    const NeighborCount *counts =
        stream_download(stream, search.counts, centres, sizeof(NeighborCount));
    int32_t *first = stream_host(stream, pool, centres + 1, sizeof *first);
    int64_t edges = 0;
    for (int i = 0; i <= centres && !stream->failed; i++) {
        first[i] = (int32_t)edges;
        edges += i < centres ? counts[i].edges : 0;
        check_count(stream, edges, "neighbours");
        if (i < centres && counts[i].truncated)
            truncated[i] = true;
        if (i < centres && counts[i].too_close >= 0) {
            too_close[0] = first_atom + i;
            too_close[1] = counts[i].too_close;
            STREAM_FAIL(stream, "two atoms touch");
        }
    }
    search.first = stream_upload(stream, pool, first, centres + 1, sizeof *first);
    search.geometry = stream_matrix(stream, pool, (int)edges, EDGE_COLUMNS);
    search.centre = stream_device(stream, pool, edges, sizeof(int32_t));
    search.neighbor = stream_device(stream, pool, edges, sizeof(int32_t));
    search.neighbor_type = stream_device(stream, pool, edges, sizeof(int32_t));
    search.type_pair = stream_device(stream, pool, edges, sizeof(int32_t));
    run_write_edges(stream, &search);
    if (pool)
        stream_rewind(stream, mark);
    if (stream->failed)
        return (Graph){0};
    return (Graph){.edges = (int)edges,
                   .segments = {.first = search.first, .count = centres},
                   .host_first = first,
                   .geometry = search.geometry,
                   .centre = search.centre,
                   .neighbor = search.neighbor,
                   .neighbor_type = search.neighbor_type,
                   .type_pair = search.type_pair,
                   .type_count = rule->type_count};
}

Graph graph_slice(const Graph *graph, int start, int count) {
    int base = graph->host_first[start];
    int edges = graph->host_first[start + count] - base;
    return (Graph){
        .start = start,
        .edges = edges,
        .segments = {.first = graph->segments.first + start, .count = count, .base = base},
        .host_first = graph->host_first + start,
        .geometry = matrix_rows(graph->geometry, base, edges),
        .centre = graph->centre + base,
        .neighbor = graph->neighbor + base,
        .neighbor_type = graph->neighbor_type + base,
        .type_pair = graph->type_pair + base,
        .type_count = graph->type_count};
}

bool next_slice(Stream *stream, SliceIterator *iterator) {
    const Graph *graph = iterator->graph;
    int start = iterator->slice.start + iterator->slice.segments.count;
    if (start > 0)
        stream_rewind(stream, iterator->mark);
    if (stream->failed || start == graph->segments.count)
        return false;
    iterator->mark = stream_mark(stream);
    int end = start;
    for (size_t floats = 0; end < graph->segments.count; end++) {
        size_t paired = iterator->paired ? graph_degree(iterator->paired, end) : 0;
        floats += (size_t)graph_degree(graph, end) * iterator->edge_floats +
                  paired * paired * iterator->pair_floats;
        if (end > start && floats * sizeof(float) > stream->backend->slice_bytes)
            break;
    }
    iterator->slice = graph_slice(graph, start, end - start);
    return true;
}

int graph_count_pairs(Stream *stream, const Graph *graph) {
    int64_t count = 0;
    for (int i = 0; i < graph->segments.count; i++)
        count += (int64_t)graph_degree(graph, i) * graph_degree(graph, i);
    check_count(stream, count, "angles");
    return stream->failed ? 0 : (int)count;
}

Pairs graph_pairs(Stream *stream, const Graph *slice, int vectors, bool unordered) {
    int centres = slice->segments.count;
    int32_t *first = stream_host(stream, NULL, centres + 1, sizeof *first);
    int64_t count = 0;
    for (int i = 0; i <= centres && !stream->failed; i++) {
        int64_t degree = i < centres ? graph_degree(slice, i) : 0;
        first[i] = (int32_t)count;
        count += pairs_before(degree, degree, unordered);
        check_count(stream, count, "angles");
    }
    Pairs pairs = {.segments = slice->segments,
                   .owner = slice->centre,
                   .owner_base = slice->start,
                   .first_pair = stream_upload(stream, NULL, first, centres + 1, sizeof *first),
                   .vectors = graph_columns(slice, vectors, 3),
                   .switches = graph_columns(slice, EDGE_SWITCH, 1),
                   .types = slice->neighbor_type,
                   .type_count = slice->type_count,
                   .unordered = unordered,
                   .dots = stream_matrix(stream, NULL, (int)count, 1),
                   .weighted_dots = stream_matrix(stream, NULL, (int)count, 1),
                   .both_switches = stream_matrix(stream, NULL, (int)count, 1),
                   .left = stream_device(stream, NULL, count, sizeof(int32_t)),
                   .right = stream_device(stream, NULL, count, sizeof(int32_t)),
                   .key = stream_device(stream, NULL, count, sizeof(int32_t)),
                   .row_first = stream_device(stream, NULL, slice->edges + 1, sizeof(int32_t))};
    run_pairs(stream, &pairs);
    return pairs;
}
