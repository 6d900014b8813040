// The names of units, as XYZ frames and the options spell them, in any case.
#pragma once

#include "formats/data/common/reader_options.h"

// What turns a value in the named unit into eV, eV/Å or eV/Å³. 0 for an unknown name.
double xyz_unit_factor(XyzUnit quantity, const char *text);

// What turns a length in the named unit into Å. 0 for an unknown name.
double xyz_length_factor(const char *text);

// Fails for an unknown name, with a message that lists the known ones.
bool xyz_unit_check(XyzUnit quantity, const char *text, Error *error);
