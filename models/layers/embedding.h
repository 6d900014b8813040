// Embedding nets: vector functions of one number and of one or two atom types. They become tables,
// each built when its types first occur. A net that all types share runs directly until there has
// been enough data to pay for its tables.
#pragma once

#include "models/descriptors/descriptor.h"
#include "models/layers/layers.h"

typedef enum {
    TYPES_CHOOSE_NET, // each key has a net of its own
    TYPES_AS_INPUT,   // one net takes the number and the types' vectors
    TYPES_AS_GATE,    // one net takes the number; a second takes the vectors and scales the first
} TypeUse;

typedef enum {
    KEY_NEIGHBOR, // an edge's neighbor_type
    KEY_EDGE,     // an edge's pair
    KEY_ANGLE,    // a key of Pairs
} KeyKind;

typedef struct {
    TypeUse use;
    KeyKind key;
    NetShape shape;
    HostMatrix type_vectors; // must outlive the loading
    const int *type_slots;   // with TYPES_CHOOSE_NET; angles are divided by those of both types
    const bool *idle_pairs;  // keys of KEY_EDGE that no edge ever has; may be NULL
    double low, high;        // bounds of the number
} EmbeddingSpec;

typedef struct Embedding Embedding;

// Reads the nets under "filter_layers". The result lives in the loader's store; NULL on failure.
Embedding *embedding_load(const Scope *scope, const EmbeddingSpec *spec);

int embedding_width(const Embedding *embedding);

// Whether the pass uses tables. Pairs must then be unordered, and otherwise not.
bool embedding_tabulates(const Embedding *embedding, const Pass *pass);

// About how many floats of scratch it takes for each row.
int embedding_floats(const Embedding *embedding, const Pass *pass);

// Builds what the types of the pass need. Many threads may call it at once.
void embedding_prepare(Embedding *embedding, Stream *stream, const Pass *pass);

// A row for each edge or pair, all but computed: its last operation has yet to run.
typedef struct {
    bool from_table;
    Lookup lookup;
    Dense dense;
} Embedded;

// If `smooth`, the gate fades out with the cutoff function.
Embedded embed_edges(const Embedding *embedding, Stream *stream, const Pass *pass,
                     const Graph *slice, bool smooth);
Embedded embed_pairs(const Embedding *embedding, Stream *stream, const Pass *pass,
                     const Pairs *pairs, bool smooth);

// The rows, in the scratch.
Matrix embedded_rows(Stream *stream, Embedded embedded);

// Runs a sum whose values they are.
void embedded_sum(Stream *stream, const Embedded *embedded, SegmentSum sum);

// Reads tebd_input_mode.
TypeUse setting_type_use(const Scope *scope);
