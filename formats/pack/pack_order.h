// A pack's frames in the order of its sources. They are stored by group, so decoded sets are kept
// until their last frame is taken, or until room is needed.
#pragma once

#include "base/progress.h"
#include "formats/pack/stored_set.h"

typedef struct CachedSet CachedSet;

// A run, and where it is stored.
typedef struct {
    const Run *run;
    int set, row;
    int64_t first;    // the number of frames before it, in this order
    int64_t next_use; // the next piece of the same set, or 0
} Piece;

typedef struct {
    PackFile *pack;
    Arena arena, scratch;
    CachedSet *sets;
    int set_count;
    Piece *pieces;
    int64_t piece_count, frames;

    int64_t piece; // the next frame
    int taken;
    int *cached; // the sets that are decoded
    int cached_count;
    size_t cached_bytes, cache_limit;
} PackOrder;

// Reads the pack's records of sets. The pack must outlive the order. Call pack_order_close also
// after a failure.
bool pack_order_open(PackOrder *order, PackFile *pack, Error *error);
void pack_order_close(PackOrder *order);

// Starts again from the first frame.
void pack_order_rewind(PackOrder *order);

// How many of the next frames are of this system and come before its frame `end`. A split or
// --dedup leaves gaps, so this may be less than the system's record says.
int64_t pack_order_count(const PackOrder *order, int64_t system, int64_t end);

// The next frames, at most `most`. The span is valid until the next call.
Next pack_order_next(PackOrder *order, int64_t most, Span *span, Error *error);

// Reports how far the order has come, if that is due.
void pack_order_report(const PackOrder *order, const Progress *progress);

// The piece that holds frame number `frame` of this order.
const Piece *pack_order_find(const PackOrder *order, int64_t frame);
int pack_order_input(const PackOrder *order, const Piece *piece);
