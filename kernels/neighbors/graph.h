// The edges of a range of centre atoms, in compressed rows, and the pairs of those edges.
#pragma once

#include "kernels/stream.h"

typedef struct {
    int start; // a slice's first centre within the whole graph
    int edges;
    Segments segments;         // one for each centre; `base` is a slice's first edge
    const int32_t *host_first; // segments.first, on the host
    // For each edge, as in Search. `centre` counts within the whole graph.
    Matrix geometry;
    const int32_t *centre, *neighbor, *neighbor_type, *pair;
    int type_count;
} Graph;

enum { GRAPH_EDGE_FLOATS = 2 * (EDGE_COLUMNS + 4) }; // with what the search takes

// The result lives in `store`, or in the scratch if that is NULL. If two atoms touch, the stream
// fails and `touching` receives their numbers. `cut`, on the host, is set for each centre that has
// more neighbours than slots, and otherwise left.
Graph graph_build(Stream *stream, MemoryPool *pool, const Cells *cells, const EdgeRule *rule,
                  int first_atom, int centres, int too_close[2], bool *truncated);

static inline Matrix graph_columns(const Graph *graph, int first, int count) {
    return matrix_columns(graph->geometry, first, count);
}

static inline int graph_degree(const Graph *graph, int centre) {
    return graph->host_first[centre + 1] - graph->host_first[centre];
}

// Centres `start` to `start + count - 1` of a whole graph.
Graph graph_slice(const Graph *graph, int start, int count);

// Walks through a graph in slices whose temporary values suit the backend's cache or memory:
//   for (Slicer s = {&graph, ...}; next_slice(stream, &s);) { use s.slice }
// What a turn of the loop takes from the scratch is given back after it.
typedef struct {
    const Graph *graph;
    int edge_floats;
    const Graph *paired; // a graph of the same centres whose pairs count too; may be NULL
    int pair_floats;
    Graph slice;
    PoolMark mark;
} SliceIterator;

bool next_slice(Stream *stream, SliceIterator *iterator);

// The rows of a per-centre or per-edge matrix of the whole graph that belong to a slice.
static inline Matrix slice_centres(const Graph *slice, Matrix matrix) {
    return matrix_rows(matrix, slice->start, slice->segments.count);
}

static inline Matrix slice_edges(const Graph *slice, Matrix matrix) {
    return matrix_rows(matrix, slice->segments.base, slice->edges);
}

// The number of ordered pairs.
int graph_count_pairs(Stream *stream, const Graph *graph);

enum { PAIR_FLOATS = 6 }; // the scratch that graph_pairs takes for each pair

// Fills in and runs a Pairs operation on three columns of the geometry, from `vectors` on. Its
// results are in the scratch, and count edges and pairs from the start of the slice.
Pairs graph_pairs(Stream *stream, const Graph *slice, int vectors, bool unordered);
