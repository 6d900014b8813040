// For files that hold single frames: each run of frames that agree in their atoms and arrays
// becomes a system, named after the number of its first frame in the file.
#pragma once

#include "formats/data/common/finder.h"
#include "formats/data/common/source.h"

// A frame as it is in the file.
typedef struct {
    int64_t number, line; // the line is 0 in a binary file
    void *data;
    size_t bytes;
    const char *problem; // instead of data
} StoredFrame;

typedef struct {
    int atoms;
    bool periodic;
    bool open[3];          // the sides of a periodic cell that are not
    bool virial_is_stress; // in the file
    int32_t *types;        // in range, or PADDING_TYPE
    const char **type_names;
    int type_count;
    Array *arrays; // in any order; `data` may be NULL if the array is not wanted
    int array_count;
} DecodedFrame;

static inline bool frame_has_open_side(const DecodedFrame *frame) {
    return frame->periodic && (frame->open[0] || frame->open[1] || frame->open[2]);
}

// Shares the frame's types and arrays.
static inline Span frame_span(const DecodedFrame *frame) {
    return (Span){.frames = 1,
                  .atoms = frame->atoms,
                  .periodic = frame->periodic,
                  .types = frame->types,
                  .same_types = true,
                  .arrays = frame->arrays,
                  .array_count = frame->array_count};
}

// NULL if the frame has no such array.
Array *frame_array(const DecodedFrame *frame, const char *name);

// What a format of single frames implements. Its own state follows this in a larger struct.
typedef struct FrameFinder FrameFinder;

struct FrameFinder {
    SystemFinder base; // the format sets `options` and `close`
    int input;
    // Cuts out the next frame, into the arena. One thread at a time.
    Next (*read)(FrameFinder *finder, StoredFrame *stored, Arena *arena, Error *error);
    // Fills in a zeroed frame from `found->arena`. Runs in parallel. Messages need not name the
    // file or the frame. Wanted or not, the values that frame_convert_for_deepmd needs must be
    // there.
    bool (*decode)(FrameFinder *finder, const StoredFrame *stored, FoundSystems *found,
                   DecodedFrame *frame, Error *error);
};

// As system_source_open.
DataSource *frame_source_open(FrameFinder *finder, Error *error);

// Whether the name can be that of a file in a set.
bool frame_array_name_is_usable(const char *name);
