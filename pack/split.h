// Divides a pack's frames between training and validation.
#pragma once

#include "base/progress.h"
#include "formats/data/pack/pack_file.h"
#include "pack/choice.h"

typedef struct {
    double fraction; // of the frames, for validation
    bool by_frame;   // else whole systems
    uint64_t seed;
} SplitOptions;

// Frames of the same geometry stay on one side, and every type occurs in training. The choices
// start as zero; call choice_free also after a failure.
bool choose_split(PackFile *pack, const SplitOptions *options, const Progress *progress,
                  Choice *train, Choice *valid, Error *error);
