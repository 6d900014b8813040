// A run's output files: what they may replace, and that they appear together or not at all.
//
// Even with -f, only a model replaces a model and a pack a pack. No output replaces another input,
// or a file in an input's folder that is not an earlier output.
#pragma once

#include "base/files/output.h"

typedef enum {
    OUTPUT_RESULT,
    OUTPUT_MODEL,
    OUTPUT_PACK,
    OUTPUT_STATISTICS,
    OUTPUT_TRAINING_INPUT
} OutputKind;

// Makes signals remove what is not committed.
void cli_guard_outputs(void);

// The result is never NULL unless this fails; with a NULL name it is an output that does nothing.
Output *cli_open_output(const char *name, OutputKind kind, Error *error);

// Fails if an output, now or later, would replace this file or one in this folder. The path is
// kept. data_options_for_reader does this for its inputs, and the options' lists are covered too.
bool cli_protect_input(const char *path, Error *error);

// For a file that is written in place, and no output: fails if it is one, or must not be replaced.
bool cli_check_own_file(const char *option, const char *path, Error *error);

// Syncs all outputs, then commits them.
bool cli_commit_outputs(Error *error);

// Removes those that were not committed.
void cli_close_outputs(void);
