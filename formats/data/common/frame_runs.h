// For files that hold single frames: each run of frames that agree in their atoms and arrays
// becomes a system, named after the number of its first frame in the file.
#pragma once

#include "formats/data/common/finder.h"
#include "formats/data/common/source.h"

// Whether `find` should stop. `bytes` is what its frames take in the file. That also ends a system,
// so a change here changes the names that users' lists refer to.
static inline bool found_enough_frames(const FoundSystems *found, size_t bytes) {
    enum { BYTES_PER_FIND = 1 << 20, FRAMES_PER_FIND = 1024 };
    return bytes >= BYTES_PER_FIND || found->stored_count >= FRAMES_PER_FIND;
}

// What a finder puts in FoundSystems.stored.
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

// Fills in a zeroed frame from `found->arena`. Messages need not name the file or the frame.
// Wanted or not, the values that frame_convert_for_deepmd needs must be there.
typedef bool (*DecodeFrame)(SystemFinder *finder, const StoredFrame *stored, FoundSystems *found,
                            DecodedFrame *frame, Error *error);

// A finder's `scan`.
bool frame_runs_scan(SystemFinder *finder, int input, DecodeFrame decode, FoundSystems *found,
                     Error *error);

// Whether the name can be that of a file in a set.
bool frame_array_name_is_usable(const char *name);
