// An element's ground-state electron configuration, as the input of a type embedding.
#pragma once

#include <stdbool.h>

enum { ELECTRON_FEATURES = 118 }; // the spin orbitals up to 7p

// Writes a positive feature for each spin orbital that is occupied and a negative one for the rest.
// False if the symbol is not an element's.
bool electron_features(const char *symbol, double out[ELECTRON_FEATURES]);
