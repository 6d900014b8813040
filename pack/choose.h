// Chooses frames for a new pack: those that repeat no earlier one, or the two sides of a split.
#pragma once

#include "formats/pack/pack_file.h"
#include "pack/pack.h"

// Keeps the first of the frames that agree in all their arrays. The choice belongs to the arena.
bool choose_unrepeated(const ReaderOptions *data, const Progress *progress, Arena *arena,
                       Choice *choice, Error *error);

typedef struct {
    double fraction; // of the frames, for validation
    bool by_frame;   // else whole systems
    uint64_t seed;
} SplitOptions;

// Frames of the same geometry stay on one side, and every type occurs in training. The choices
// belong to the arena.
bool choose_split(PackFile *pack, const SplitOptions *options, const Progress *progress,
                  Arena *arena, Choice *train, Choice *valid, Error *error);
