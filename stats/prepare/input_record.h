// The training input, as the state files of prepare hold it.
#pragma once

#include "formats/model/training/training_systems.h"

#include <jansson.h>

// The same for the same settings, in any order or layout.
bool input_record_hash(const TrainingInput *input, uint64_t *hash, Error *error);

// All that a merge needs: the input with its shards listed. A new reference; NULL on failure.
json_t *input_record_new(const TrainingInput *input, const char *path, Arena *arena, Error *error);

// Reads such a record, which is from the file `path`. The input lives in the arena.
bool input_record_read(const json_t *record, const char *path, Arena *arena, TrainingInput *input,
                       Error *error);
