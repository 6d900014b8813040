// A pack's frames in the order of its sources. They are stored by group, so decoded sets are kept
// until their last frame is taken, or until room is needed.
#pragma once

#include "base/files/disk_array.h"
#include "base/progress.h"
#include "formats/data/pack/stored_set.h"

typedef struct CachedSet CachedSet;

// A run, and where it is stored.
typedef struct {
    int64_t system, first_frame;
    int64_t path; // where it starts among the order's bytes
    int path_bytes, frames;
    int set, row;
} PlacedRun;

typedef struct {
    PlacedRun run;
    int64_t first;    // the number of frames before it, in this order
    int64_t next_use; // the next run of the same set, or 0
} PackedRun;

typedef struct {
    PackFile *pack;
    int64_t frames;

    Arena scratch;
    DiskArray sets, runs;
    DiskArray bytes; // the paths of the runs and the hashes of the sets
    int64_t run_count, byte_cells;

    int64_t place; // the run of the next frame
    PackedRun current;
    int taken;
    CachedSet *cached; // a list of the sets that are decoded
    size_t cached_bytes, cache_limit;
} PackOrder;

// Reads the pack's records of sets. The pack must outlive the order. Call pack_order_close also
// after a failure.
bool pack_order_open(PackOrder *order, PackFile *pack, Error *error);
void pack_order_close(PackOrder *order);

// Starts again from the first frame.
void pack_order_rewind(PackOrder *order);

static inline bool pack_order_ended(const PackOrder *order) {
    return order->place == order->run_count;
}

// That of the next frame, unless the order has ended.
static inline int64_t pack_order_system(const PackOrder *order) {
    return order->current.run.system;
}

// How many of the next frames are of this system and come before its frame `end`. A split or
// --dedup leaves gaps, so this may be less than the system's record says.
int64_t pack_order_count(PackOrder *order, int64_t system, int64_t end);

// The next frames, at most `most`. The span is valid until the next call.
Next pack_order_next(PackOrder *order, int64_t most, Span *span, Error *error);

// Reports how far the order has come, if that is due.
void pack_order_report(const PackOrder *order, const Progress *progress);

typedef struct {
    int input;
    const char *path; // of the system; valid until the next call on the order
    int64_t frame;    // in the system
} FrameSource;

// Where frame number `frame` of this order came from.
bool pack_order_find(PackOrder *order, int64_t frame, FrameSource *source, Error *error);
