// An open pack: its summary, and its sets in the order in which they were written.
#pragma once

#include "base/pipeline.h"
#include "formats/hdf5/h5_file.h"
#include "formats/pack/index.h"

typedef struct {
    H5File file;
    PackSummary summary;
    uint64_t hash; // of the summary, and through it of everything else

    Arena arena, block_arena;
    Blob block; // of set records
    size_t block_offset;
    int next_block;
} PackFile;

// `path` must outlive the pack. Call pack_file_close also after a failure.
bool pack_file_open(PackFile *pack, const char *path, Budget *budget, Error *error);
void pack_file_close(PackFile *pack);

// The result belongs to the arena.
Next pack_file_next_set(PackFile *pack, Arena *arena, SetInfo *set, Error *error);

// Reads array number `array` of a set, undecoded, into the arena.
bool pack_file_read(PackFile *pack, const SetInfo *set, int array, Arena *arena, Chunk *chunk,
                    Error *error);
