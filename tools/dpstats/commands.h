// The commands of dpstats. Each is a file of this folder, and is listed in main.c.
#pragma once

#include "tools/dpstats/run.h"

// A bit of Option.commands: the help of merge lists the option.
enum { FOR_MERGE = 1 };

typedef struct {
    const char *name; // on the command line, and in state files
    const char *usage, *description;
    Option *options;
    RunSteps steps;
} Command;

extern const Command BIAS_COMMAND, NEIGHBORS_COMMAND, PREPARE_COMMAND;

// The first words of the command line, as they were typed. It belongs to main.
const json_t *command_arguments(void);
