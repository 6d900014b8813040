// Describes a pack from its index.
#pragma once

#include "formats/pack/pack_file.h"

#include <stdio.h>

void pack_info_write_text(const PackFile *pack, FILE *out);
bool pack_info_write_json(const PackFile *pack, FILE *out, Error *error);

// CSV that gives the source of each row of each group.
bool pack_info_write_frames(PackFile *pack, FILE *out, Error *error);
