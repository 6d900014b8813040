// Packs systems in one reading: read, group, compress, write.
#pragma once

#include "base/progress.h"
#include "formats/data/pack/pack_writer.h"
#include "formats/data/reader.h"
#include "pack/choice.h"

typedef struct {
    ReaderOptions data; // without `arrays` and the size of a batch
    Compression compression;
    PackLayout layout;
    size_t shard_bytes;
    Choice *choice; // NULL for all frames
    // The inputs that the pack lists: `data`'s, or all of which a part reads some, or with
    // `repacks` those of the pack that is `data`'s only input.
    const char *const *inputs;
    int input_count;
    PartInfo part;
    bool repacks;
    Progress progress;
} PackOptions;

// Starts as zero. The caller frees `shards.arena`, also after a failure.
typedef struct {
    int64_t systems, frames, atoms;
    int groups, types;
    ShardList shards;
    bool needs_standard_layout; // the cause of a failure
} PackTotals;

// The options with which pack_systems reads. Whoever numbers frames for it must read alike.
ReaderOptions pack_reader_options(const ReaderOptions *data);

// Writes the pack to the output's temporary file, and sets shards aside. The caller commits them,
// as formats/data/pack/shard_files.h says.
bool pack_systems(const PackOptions *options, Output *output, PackTotals *totals, Error *error);
