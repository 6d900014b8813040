// The commands of dpstats. Each takes its own arguments and returns the exit status.
#pragma once

// With a `merge_help`, which replaces its own, the command merges parts.
typedef int CommandMain(int argc, char **argv, const char *merge_help);

CommandMain bias_command, neighbors_command, prepare_command;

int merge_command(int argc, char **argv);
