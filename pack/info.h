// Describes a pack from its index.
#pragma once

#include "formats/data/pack/pack_file.h"

#include <jansson.h>
#include <stdio.h>

bool pack_info_write_text(const PackFile *pack, FILE *out, Error *error);

// Writes an object with the members of `more`, which it takes over, and those of the pack.
bool pack_info_write_json(const PackFile *pack, json_t *more, FILE *out, Error *error);

// CSV that gives the source of each row of each group.
bool pack_info_write_frames(PackFile *pack, FILE *out, Error *error);
