// Chooses frames for a new pack: those that repeat no earlier one, or the two sides of a split.
#pragma once

#include "formats/data/pack/pack_file.h"
#include "pack/pack.h"

// Drops each frame that agrees in all its arrays with an earlier one that is kept. The choice
// starts as zero; call choice_free also after a failure.
bool choose_unrepeated(const ReaderOptions *data, const Progress *progress, Choice *choice,
                       Error *error);

typedef struct {
    double fraction; // of the frames, for validation
    bool by_frame;   // else whole systems
    uint64_t seed;
} SplitOptions;

// Frames of the same geometry stay on one side, and every type occurs in training. The choices
// start as zero; call choice_free also after a failure.
bool choose_split(PackFile *pack, const SplitOptions *options, const Progress *progress,
                  Choice *train, Choice *valid, Error *error);
