// The commands of dpstats. Each takes its own arguments and returns the exit status.
#pragma once

int bias_command(int argc, char **argv);
int neighbors_command(int argc, char **argv);
int prepare_command(int argc, char **argv);
