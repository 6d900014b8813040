// The edges of a range of centre atoms, in compressed rows, and the pairs of those edges.
#pragma once

#include "kernels/stream.h"

typedef struct {
    int start; // a slice's first centre within the whole graph
    int edges;
    Segments segments;         // one for each centre; `base` is a slice's first edge
    const int32_t *host_first; // segments.first, on the host
    // For each edge, as in NeighborSearch. `centre` counts within the whole graph.
    Matrix geometry;
    const int32_t *centre, *neighbor, *neighbor_type, *type_pair;
    int type_count;
} Graph;

// An edge's memory: its geometry and four indexes, and about as much again during the search.
enum { GRAPH_EDGE_FLOATS = 2 * (EDGE_COLUMNS + 4) };

// The result lives in `pool`, or in the scratch if that is NULL, and is zero on failure. If two
// atoms are closer than MIN_DISTANCE, the stream fails and `too_close` receives their numbers.
// `truncated`, on the host, is set for each centre that has more neighbours than slots, and
// otherwise left.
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
//   for (SliceIterator s = {&graph, ...}; next_slice(stream, &s);) { use s.slice }
// What a turn of the loop takes from the scratch is given back after it.
typedef struct {
    const Graph *graph;
    int edge_floats;     // of temporary values, for each edge
    const Graph *paired; // a graph of the same centres whose pairs count too; may be NULL
    int pair_floats;     // and for each of those pairs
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

// The number of ordered pairs. The stream fails, as out of memory, at 2^31 or more.
int graph_count_pairs(Stream *stream, const Graph *graph);

enum { PAIR_FLOATS = 6 }; // the scratch that graph_pairs takes for each pair

// Fills in and runs a Pairs operation on three columns of the geometry, from `vectors` on. Its
// results are in the scratch, and count edges and pairs from the start of the slice.
Pairs graph_pairs(Stream *stream, const Graph *slice, int vectors, bool unordered);
