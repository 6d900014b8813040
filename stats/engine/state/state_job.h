// The first record of a state file, which says what job the file belongs to.
#pragma once

#include "stats/engine/state/state_file.h"

// `options` holds all that must agree between parts, with null for what is not given, and `details`
// what else a merge needs. Takes over both references. A new reference; NULL when memory runs out.
json_t *state_job_new(const char *command, int part, int parts, json_t *options, json_t *details);

// Writes it as that of a checkpoint, or of a saved part.
bool state_job_write(StateFile *file, json_t *job, bool as_checkpoint, Error *error);

// Reads that of a checkpoint, and fails unless it is the same job.
bool state_job_check_checkpoint(StateFile *file, const json_t *job, Budget *budget, Error *error);

// Reads those of saved parts, and puts the files in the parts' order. Fails unless they are all the
// parts of one job, each once. Returns a new reference to the first one's; NULL on failure.
json_t *state_job_check_parts(StateFile *files, int count, Budget *budget, Error *error);

// Fails if one of `options` that is not null differs from the job's, which is that of file `name`.
bool state_job_check_given(const json_t *job, const char *name, const json_t *options,
                           Error *error);
