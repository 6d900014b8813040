// How systems are named. A system's path is relative to its input; where a command has several
// inputs, or a pack of several, its name is that path with the input's in front.
#pragma once

#include "base/arena.h"

#include <limits.h>

enum {
    MAX_PREFIXES = 4,
    MAX_NAME_SIZE = 3 * PATH_MAX, // a pack's path, its input's and the system's
};

// One input of a command or, within a pack, one of the inputs that it was packed from.
typedef struct {
    const char *location; // what messages put before a system's path
    // What names put there, and then all else that lists and patterns may. "" is nothing.
    const char *prefixes[MAX_PREFIXES];
    int prefix_count;
    size_t shared_length; // of the folders that all the command's names start with, with the slash
} DataOrigin;

// The inputs' paths as names show them: tidy, and all different. In the arena; NULL on failure.
const char **origin_prefixes(const char *const *inputs, int count, Arena *arena, Error *error);

// The length of the folders that all these paths start with, with the slash.
size_t origin_shared_length(const char *const *prefixes, int count);

// "PREFIX/PATH", or just one of them if the other adds nothing. It may be either argument, or is in
// the arena; NULL on failure.
const char *origin_join(const char *prefix, const char *path, Arena *arena, Error *error);

// The same in a buffer, which is left empty if it is too small. Returns the length.
size_t origin_join_into(const char *prefix, const char *path, char *text, size_t size);

// Names an input, or with `packed` one input of a pack. Both are from origin_prefixes, and each is
// shown if it is one of several. The texts are the arguments or in the arena.
bool origin_init(DataOrigin *origin, const char *input, bool input_shown, const char *packed,
                 bool packed_shown, Arena *arena, Error *error);
