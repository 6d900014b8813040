// What a pack's index says of a source system: all that its frames alone do not tell.
#pragma once

#include "base/trees/records.h"
#include "formats/data/common/system.h"

// The record belongs to the arena.
bool system_record_encode(const System *system, Arena *arena, Blob *record, Error *error);

// Fills in what system_record_encode wrote, and checks it: no name leads out of its folder. The
// results belong to the cursor's arena.
void system_record_decode(Cursor record, System *system);
