// Which frames fall to this part of a run that is split with --part, and which of them a checkpoint
// has done. Every part goes through the layout of all the data, and deals it out in portions of
// consecutive frames, each to the part that has the least work so far. So no pass is needed
// beforehand, and each part gets some of every kind of system, whatever that costs per atom.
#pragma once

#include "base/frames.h"
#include "base/heap.h"

enum { MAX_PARTITION_PARTS = 10000 };

typedef struct {
    uint64_t whole; // 0 in a state file of version 1,
    uint64_t brief; // which has only this: of the layout, the energies and each array's start
} DataHash;

static inline bool data_hashes_agree(DataHash a, DataHash b) {
    return a.brief == b.brief && (a.whole == b.whole || !a.whole || !b.whole);
}

// A place in the data.
typedef struct {
    int64_t frames, own_frames; // before it
    DataHash hash;              // of the data up to there
} DataMark;

typedef struct {
    // Set by the caller. All but the first two may be zero.
    int number, count;      // from 1
    DataMark done;          // frames before this are passed over
    bool done_is_end;       // and there must be no others
    const char *checkpoint; // where `done` is from, for messages
    // How many frames of a span that is not loaded will be worked on.
    int64_t (*kept_frames)(const void *context, const Span *span);
    const void *context;

    // Set by the reader for each source.
    int64_t first_system;

    DataMark mark;        // how far the reader has come
    DataHash hash;        // of all that was noted
    HeapEntry *loads;     // the work and the number of each part, least work first
    int64_t weight;       // the work of the portion that is being described, in atoms
    int64_t portion_left; // frames
    bool portion_is_own;
    bool is_refused; // `done` is of other data
} Partition;

// The arena owns its memory.
bool partition_start(Partition *partition, Arena *arena, Error *error);

// Take in the hash of the data that come next: of a system, or of all that a pack holds.
void partition_note_system(Partition *partition, DataHash hash);
void partition_note(Partition *partition, uint64_t hash);

// How many frames the next portion should have, where the source is free to choose.
int64_t partition_portion_frames(const Partition *partition, int atoms);

// Once `portion_left` is 0, describe the next portion and deal it: add all of its frames, since
// they must be read, and as work the spans of those that are selected. Only a span's layout counts.
void partition_add_frames(Partition *partition, int64_t frames, int atoms);
void partition_add_work(Partition *partition, Span span);
void partition_deal(Partition *partition);

// Whether the portion's next frames are to be read. Shortens `*frames` to those that share the
// answer.
bool partition_next_run(const Partition *partition, int64_t *frames);

// Moves past frames of the portion, and in the end past all. These fail if `done` is of other data.
bool partition_pass(Partition *partition, int64_t frames, Error *error);
bool partition_finish(Partition *partition, Error *error);
