// A merge is the command that made the parts, run with those in place of the data.
#pragma once

#include "tools/dpstats/commands.h"

#define MERGE_USAGE "dpstats merge PART... [MODEL] [options]\n"

// Which of the commands, a list that ends in NULL, made the parts among the words. NULL on failure.
const Command *merge_find_command(const Command *const *commands, Words words, Error *error);

// Gives the command line the help of merge.
void merge_describe(const Command *const *commands, CommandLine *line);
