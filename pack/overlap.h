// Lists the frames that repeat within one pack, or that two packs share.
#pragma once

#include "base/progress.h"
#include "formats/pack/pack_file.h"

#include <stdio.h>

// `count` is 1 or 2. Either stream may be NULL.
bool overlap_report(PackFile *packs, int count, const Progress *progress, FILE *text, FILE *json,
                    Error *error);
