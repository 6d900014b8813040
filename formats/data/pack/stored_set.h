// One set of a pack, read on one thread and decoded on any.
#pragma once

#include "formats/data/common/reader_options.h"
#include "formats/data/pack/pack_file.h"

// Holds nothing of the pack but its name, so it may outlive it.
typedef struct {
    SetInfo info;
    const char *path; // of the shard
    Compression compression;
    PackLayout layout;
    Span whole;    // all rows; its system, path and first frame are not set
    Array *arrays; // the types, then the span's
    Chunk *chunks;
    size_t bytes; // stored and decoded
} StoredSet;

// Reads the chunks of the arrays that `options` wants, or of all if it is NULL, into the arena.
// `whole.type_names` is the pack's.
bool stored_set_read(PackFile *pack, const SetInfo *info, const ReaderOptions *options,
                     Arena *arena, StoredSet *set, Error *error);

// Checks the hashes and fills in the arrays' data.
bool stored_set_decode(StoredSet *set, Arena *arena, Error *error);

// Gives a span, whose `frames` are set, the types and arrays from `row` on, and checks them.
bool stored_set_fill(const StoredSet *set, int row, Arena *arena, Span *span, Error *error);

// The span of a run, without types and arrays.
Span stored_set_span(const StoredSet *set, const Run *run);
