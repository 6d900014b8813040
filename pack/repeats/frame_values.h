// What is compared of a frame in the search for repeats, and a temporary file that keeps it.
#pragma once

#include "base/files/disk_array.h"
#include "base/frames.h"

// An atom's values begin with its type and position; its labels follow, and its number if the
// order of the atoms matters.
enum { ATOM_TYPE, ATOM_POSITION, ATOM_LABELS = ATOM_POSITION + 3 };

// `shared` values of the whole frame, then `width` for each atom.
typedef struct {
    double *values;
    uint32_t atoms, shared, width;
} FrameValues;

static inline size_t frame_value_count(const FrameValues *frame) {
    return frame->shared + (size_t)frame->atoms * frame->width;
}

static inline double *frame_atom(const FrameValues *frame, size_t atom) {
    return frame->values + frame->shared + atom * frame->width;
}

// With labels, all arrays count, each as exactly as it is stored. Without, the cell and the
// positions count, as float32.
typedef struct {
    bool with_labels;
    int64_t frames;
    DiskArray places;
    FILE *file;
    size_t bytes;
} ValueFile;

ValueFile value_file_new(bool with_labels, Budget *budget);
void value_file_close(ValueFile *file);

// Adds a span of one frame without padding, whose types are renumbered by `numbers`. `*kind` is a
// hash of all that frames which match have exactly in common. The values belong to the arena.
bool value_file_add(ValueFile *file, const Span *span, const int *numbers, Arena *arena,
                    FrameValues *frame, uint64_t *kind, Error *error);

// The values belong to the arena.
bool value_file_read(ValueFile *file, int64_t number, Arena *arena, FrameValues *frame,
                     Error *error);
