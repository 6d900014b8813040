// Which frames fall to one of several runs over the same data, and which a run has done before.
// Every run goes through the layout of all the data, and deals it out piece by piece, each to the
// run that has the least work so far. So no pass is needed beforehand, and each run gets its share
// of every kind of system, whatever that costs per atom.
#pragma once

#include "base/frames.h"
#include "base/heap.h"

enum { MAX_SHARES = 10000 };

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
    const struct PackSelection *pack;

    DataMark mark; // how far the reader has come
    DataHash hash;
    HeapEntry *loads;
    int64_t weight, piece_left;
    bool piece_is_own;
    bool is_refused; // `done` is of other data
} Share;

// The arena owns its memory.
bool share_start(Share *share, Arena *arena, Error *error);

// Take in the hash of the data that come next: of a system, or of all that a pack holds.
void share_note_system(Share *share, DataHash hash);
void share_note(Share *share, uint64_t hash);

// How many frames the next piece should have, where the source is free to choose.
int64_t share_piece_frames(const Share *share, int atoms);

// Once `piece_left` is 0, add the next piece's spans, of which only the layout is read, and deal
// it.
void share_add(Share *share, Span span);
void share_deal(Share *share);

// Whether the piece's next frames are to be read. Shortens `*frames` to those that share the
// answer.
bool share_next_run(const Share *share, int64_t *frames);

// Moves past frames of the piece, and in the end past all. These fail if `done` is of other data.
bool share_pass(Share *share, int64_t frames, Error *error);
bool share_finish(Share *share, Error *error);
