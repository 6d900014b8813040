// Embedding nets G: vector functions of one number x and of one or two atom types.
//
// DeePMD-kit runs the net on every slot. Here it becomes a table of polynomials in x, much as in
// `dp compress` but to within float32's rounding, and each table is built when its types first
// occur. A net that all types share runs directly until there has been enough data to pay for its
// tables.
#pragma once

#include "models/layers/layers.h"
#include "models/layers/pass.h"

typedef enum {
    TYPES_CHOOSE_NET, // G = net[key](x)
    TYPES_AS_INPUT,   // G = net(x, type vectors); tebd_input_mode "concat"
    TYPES_AS_GATE,    // G = net(x) (1 + gate_net(type vectors)); "strip"
} TypeInputMode;

// Which types G depends on. A key numbers one type, or two as first * type_count + second.
typedef enum {
    KEY_NEIGHBOR, // an edge's neighbor_type
    KEY_EDGE,     // an edge's pair
    KEY_ANGLE,    // a key of Pairs
} KeyKind;

typedef struct {
    TypeInputMode mode;
    KeyKind key;
    NetShape shape;
    HostMatrix type_vectors;  // must outlive the loading
    const int *type_slots;    // with TYPES_CHOOSE_NET; angles are divided by those of both types
    const bool *unused_pairs; // keys of KEY_EDGE that no edge ever has; may be NULL
    double low, high;         // bounds of x
} EmbeddingSpec;

typedef struct Embedding Embedding;

// Reads the nets under "filter_layers". The result lives in the loader's pool; NULL on failure.
Embedding *embedding_load(const Scope *scope, const EmbeddingSpec *spec);

int embedding_width(const Embedding *embedding);

// Whether the pass uses tables. Pairs must then be unordered, and otherwise not.
bool embedding_tabulates(const Embedding *embedding, const Pass *pass);

// About how many floats of scratch it takes for each row.
int embedding_floats(const Embedding *embedding, const Pass *pass);

// Builds what the types of the pass need. Many threads may call it at once.
void embedding_prepare(Embedding *embedding, Stream *stream, const Pass *pass);

// G for each edge or pair, with its last operation still to run, so that a sum can take it in.
typedef struct {
    bool from_table;
    Lookup lookup;
    Dense dense;
} DeferredRows;

// If `smooth`, the gate fades out with the cutoff function.
DeferredRows embed_edges(const Embedding *embedding, Stream *stream, const Pass *pass,
                         const Graph *slice, bool smooth);
DeferredRows embed_pairs(const Embedding *embedding, Stream *stream, const Pass *pass,
                         const Pairs *pairs, bool smooth);

// The rows, in the scratch.
Matrix deferred_rows(Stream *stream, DeferredRows embedded);

// Runs a sum whose values they are.
void deferred_sum(Stream *stream, const DeferredRows *embedded, SegmentSum sum);

// Reads tebd_input_mode.
TypeInputMode setting_type_input_mode(const Scope *scope);
