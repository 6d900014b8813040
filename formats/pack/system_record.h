// What a pack's index says of a source system: all that its frames alone do not tell.
#pragma once

#include "formats/systems/system.h"

// The record belongs to the arena.
bool system_record_encode(const System *system, Arena *arena, Blob *record, Error *error);
