#include "kernels/graph.h"

#include "base/util.h"

// Counts are 32 bits wide. More than this fails as a lack of memory, so that the pass is split.
static void check_count(Lane *lane, int64_t count, const char *what) {
    if (count <= INT32_MAX || lane->failed)
        return;
    LANE_FAIL(lane, "more than 2^31 %s at once", what);
    lane->error.out_of_memory = true;
}

Graph graph_build(Lane *lane, Store *store, const Cells *cells, const EdgeRule *rule,
                  int first_atom, int centres, int touching[2], bool *cut) {
    StoreMark mark = lane_mark(lane);
    Search search = {.cells = *cells, .rule = *rule, .first_atom = first_atom, .centres = centres};
    search.rule.limit = MIN(rule->limit, cells->most_candidates);
    search.capacity =
        MIN(search.rule.limit, rule->slots) + (rule->type_slots ? rule->type_count : 1);
    search.picks = lane_device(lane, NULL, (size_t)centres * search.capacity, sizeof(int32_t));
    search.found = lane_device(lane, NULL, centres, sizeof(Found));
    if (!lane->failed)
        lane->backend->run.choose_edges(lane, &search);

    const Found *found = lane_download(lane, search.found, centres, sizeof(Found));
    int32_t *first = lane_host(lane, store, centres + 1, sizeof *first);
    int64_t edges = 0;
    for (int i = 0; i <= centres && !lane->failed; i++) {
        first[i] = (int32_t)edges;
        edges += i < centres ? found[i].edges : 0;
        check_count(lane, edges, "neighbours");
        if (i < centres && found[i].cut)
            cut[i] = true;
        if (i < centres && found[i].touching >= 0) {
            touching[0] = first_atom + i;
            touching[1] = found[i].touching;
            LANE_FAIL(lane, "two atoms touch");
        }
    }
    search.first = lane_upload(lane, store, first, centres + 1, sizeof *first);
    search.geometry = lane_matrix(lane, store, (int)edges, EDGE_COLUMNS);
    search.centre = lane_device(lane, store, edges, sizeof(int32_t));
    search.neighbour = lane_device(lane, store, edges, sizeof(int32_t));
    search.neighbour_type = lane_device(lane, store, edges, sizeof(int32_t));
    search.pair = lane_device(lane, store, edges, sizeof(int32_t));
    if (!lane->failed && edges > 0)
        lane->backend->run.write_edges(lane, &search);
    if (store)
        lane_rewind(lane, mark);
    if (lane->failed)
        return (Graph){0};
    return (Graph){.edges = (int)edges,
                   .segments = {search.first, centres, 0},
                   .host_first = first,
                   .geometry = search.geometry,
                   .centre = search.centre,
                   .neighbour = search.neighbour,
                   .neighbour_type = search.neighbour_type,
                   .pair = search.pair,
                   .type_count = rule->type_count};
}

Graph graph_slice(const Graph *graph, int start, int count) {
    int base = graph->host_first[start];
    int edges = graph->host_first[start + count] - base;
    return (Graph){.start = start,
                   .edges = edges,
                   .segments = {graph->segments.first + start, count, base},
                   .host_first = graph->host_first + start,
                   .geometry = matrix_rows(graph->geometry, base, edges),
                   .centre = graph->centre + base,
                   .neighbour = graph->neighbour + base,
                   .neighbour_type = graph->neighbour_type + base,
                   .pair = graph->pair + base,
                   .type_count = graph->type_count};
}

bool next_slice(Lane *lane, Slicer *slicer) {
    const Graph *graph = slicer->graph;
    int start = slicer->slice.start + slicer->slice.segments.count;
    if (start > 0)
        lane_rewind(lane, slicer->mark);
    if (lane->failed || start == graph->segments.count)
        return false;
    slicer->mark = lane_mark(lane);
    int end = start;
    for (size_t floats = 0; end < graph->segments.count; end++) {
        size_t paired = slicer->paired ? graph_degree(slicer->paired, end) : 0;
        floats += (size_t)graph_degree(graph, end) * slicer->edge_floats +
                  paired * paired * slicer->pair_floats;
        if (end > start && floats * sizeof(float) > lane->backend->slice_bytes)
            break;
    }
    slicer->slice = graph_slice(graph, start, end - start);
    return true;
}

int graph_count_pairs(Lane *lane, const Graph *graph) {
    int64_t count = 0;
    for (int i = 0; i < graph->segments.count; i++)
        count += (int64_t)graph_degree(graph, i) * graph_degree(graph, i);
    check_count(lane, count, "angles");
    return lane->failed ? 0 : (int)count;
}

Pairs graph_pairs(Lane *lane, const Graph *slice, int vectors, bool unordered) {
    int centres = slice->segments.count;
    int32_t *first = lane_host(lane, NULL, centres + 1, sizeof *first);
    int64_t count = 0;
    for (int i = 0; i <= centres && !lane->failed; i++) {
        int64_t degree = i < centres ? graph_degree(slice, i) : 0;
        first[i] = (int32_t)count;
        count += unordered ? degree * (degree + 1) / 2 : degree * degree;
        check_count(lane, count, "angles");
    }
    Pairs pairs = {.segments = slice->segments,
                   .owner = slice->centre,
                   .owner_base = slice->start,
                   .first_pair = lane_upload(lane, NULL, first, centres + 1, sizeof *first),
                   .vectors = graph_columns(slice, vectors, 3),
                   .switches = graph_columns(slice, EDGE_SWITCH, 1),
                   .types = slice->neighbour_type,
                   .type_count = slice->type_count,
                   .unordered = unordered,
                   .dots = lane_matrix(lane, NULL, (int)count, 1),
                   .weighted_dots = lane_matrix(lane, NULL, (int)count, 1),
                   .both_switches = lane_matrix(lane, NULL, (int)count, 1),
                   .left = lane_device(lane, NULL, count, sizeof(int32_t)),
                   .right = lane_device(lane, NULL, count, sizeof(int32_t)),
                   .key = lane_device(lane, NULL, count, sizeof(int32_t)),
                   .row_first = lane_device(lane, NULL, slice->edges + 1, sizeof(int32_t))};
    if (!lane->failed && count > 0)
        lane->backend->run.pairs(lane, &pairs);
    return pairs;
}
