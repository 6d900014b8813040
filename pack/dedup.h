// Chooses the frames for --dedup.
#pragma once

#include "base/progress.h"
#include "formats/data/reader.h"
#include "pack/choice.h"

// Drops each frame that agrees in all its arrays with an earlier one that is kept. The choice
// starts as zero; call choice_free also after a failure.
bool choose_unrepeated(const ReaderOptions *data, const Progress *progress, Choice *choice,
                       Error *error);
