// Describes a pack from its index.
#pragma once

#include "formats/pack/pack_file.h"

#include <jansson.h>
#include <stdio.h>

void pack_info_write_text(const PackFile *pack, FILE *out);

// A new reference; NULL when memory runs out.
json_t *pack_info_json(const PackFile *pack);

// CSV that gives the source of each row of each group.
bool pack_info_write_frames(PackFile *pack, FILE *out, Error *error);
