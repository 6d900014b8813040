// A batch of frames: what every data source yields and every command consumes.
#pragma once

#include "base/arena.h"
#include "base/numbers.h"

#include <stdint.h>

enum {
    MAX_TYPES = 1024,
    MAX_TYPE_NAME = 63,
    MAX_ATOMS = 1 << 24, // in one frame
    MAX_ARRAYS = 256,    // in one set
    PADDING_TYPE = -1,
};
#define MAX_FRAME_BYTES ((size_t)1 << 30) // of all arrays together

// One row of `width` values for each frame.
typedef struct {
    const char *name; // "coord", "energy", ...
    NumberType type;
    int64_t width;
    const void *data;
} Array;

// Consecutive frames of one source system.
typedef struct {
    int input;            // which of the command's inputs it was found under
    int origin;           // if that is a pack, which of the inputs that it was packed from
    int64_t system;       // the system's number, from 0, across all inputs
    const char *path;     // of the system, relative to the input
    const char *location; // what messages put before that
    const char *name;     // what outputs and lists call the system
    int64_t first_frame;  // in the system
    int64_t position;     // with --part: its place among the frames of all parts
    int frames, atoms;    // atoms include padding
    bool periodic;

    const char *const *type_names; // NULL if the types have only numbers
    int type_count;
    const int32_t *types; // a row of `atoms` for each frame, or a single row if `same_types`
    bool same_types;
    const int32_t *present; // the types that occur, ascending
    int present_count;

    Array *arrays; // in an order that depends only on their names
    int array_count;
} Span;

// Two atoms of a frame, counted from 0.
typedef struct {
    double distance;
    int atoms[2];
} AtomPair;

typedef struct {
    const void *data;
    size_t size;
} Blob;

typedef struct Batch {
    Arena arena; // owns all that the batch points to
    Span *spans;
    int span_count;
    int64_t frames, atoms; // atoms include padding
    size_t bytes;          // about what loading adds to the arena
    int64_t source_size;   // how much of the source it stands for; see reader_fraction

    // What a pack's index says of each system that begins here. Only if all arrays are read.
    Blob *system_records;
    int system_record_count;

    // The source's notes on what is still to be loaded, and how.
    void *pending;
    bool (*load)(struct Batch *batch, Error *error);
} Batch;

// Empties a batch for reuse.
void batch_clear(Batch *batch);

// For leaving frames out of a loaded batch: the first empties it of spans and returns them, and the
// second gives it some frames of one back.
const Span *batch_take_spans(Batch *batch);
bool batch_add_slice(Batch *batch, const Span *span, int first, int count, Error *error);

// NULL if the span has no such array.
const Array *span_array(const Span *span, const char *name);

static inline const int32_t *span_types(const Span *span, int frame) {
    return span->types + (span->same_types ? 0 : (size_t)frame * span->atoms);
}

static inline size_t array_row_bytes(const Array *array) {
    return (size_t)array->width * number_size(array->type);
}

// Fills in `present`. The types must be in range.
bool span_find_present(Span *span, Arena *arena, Error *error);

// Some of a loaded span's frames, which share its values. What it needs besides is in the arena.
bool span_slice(const Span *span, int first, int count, Arena *arena, Span *out, Error *error);

// Writes "INPUT/SYSTEM" for a message, and returns `text`.
const char *span_system(const Span *span, char *text, size_t size);

// Puts "INPUT/SYSTEM, frame N: " before the message, and returns false.
bool span_prefix_error(const Span *span, int frame, Error *error);
