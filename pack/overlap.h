// Lists the frames that repeat within one pack, or that two packs share.
#pragma once

#include "base/progress.h"
#include "formats/data/pack/pack_file.h"

#include <jansson.h>
#include <stdio.h>

// `count` is 1 or 2. Either stream may be NULL. `warnings` gives a new reference to the JSON's
// list.
bool overlap_report(PackFile *packs, int count, const Progress *progress, FILE *text, FILE *json,
                    json_t *(*warnings)(void), Error *error);
