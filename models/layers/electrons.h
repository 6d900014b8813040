// An element's ground-state electron configuration, as the input of a type embedding.
#pragma once

#include <stdbool.h>

enum { ORBITALS = 59 }; // from 1s to 7p, by shell

// Writes 0, 1 or 2 for each orbital. False if the symbol is not an element's.
bool electrons_by_orbital(const char *symbol, int out[ORBITALS]);
