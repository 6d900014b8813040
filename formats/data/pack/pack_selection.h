// Applies a selection to what a pack yields. Other sources do not even read what is not selected,
// since it may be broken; a pack stores frames of many systems together.
#pragma once

#include "base/files/disk_array.h"
#include "formats/data/common/reader_options.h"

// Everything but `dropped` belongs to the arena.
typedef struct {
    Selection *selection;
    const DataOrigin *origins; // of the pack's inputs
    Names folders;     // that paths start with, where a pack of several inputs is read whole
    DiskArray dropped; // for each system's record so far, how many up to it were dropped
    int64_t record_count;
} PackSelection;

// NULL on failure.
PackSelection *pack_selection_start(const ReaderOptions *options, int input, Arena *arena,
                                    Error *error);

// Frees what only the records need. Accepts NULL.
void pack_selection_end(PackSelection *pack);

// As selection_has_system and selection_next_run, for what a span of the pack says.
bool pack_selection_has(const PackSelection *pack, int origin, const char *path);
bool pack_selection_next_run(const PackSelection *pack, const Span *span, int64_t first,
                             int64_t *frames);

// Drops the records of systems that are not selected. Takes each batch, in order.
bool pack_selection_drop_records(PackSelection *pack, Batch *batch, Error *error);

// How many systems before this one were dropped. Accepts NULL. A failure shows in the
// next call of the above.
int64_t pack_selection_dropped(PackSelection *pack, int64_t system);

// Cuts a loaded batch's spans down to the selected frames. Any number of threads may.
bool pack_selection_cut_spans(const PackSelection *pack, Batch *batch, Error *error);
