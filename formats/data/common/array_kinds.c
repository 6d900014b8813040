#include "formats/data/common/array_kinds.h"

#include "base/util.h"

#include <string.h>

// What follows "atom_" or "atomic_", or NULL.
static const char *atomic_label(const char *name) {
    if (strncmp(name, "atom_", strlen("atom_")) == 0)
        return name + strlen("atom_");
    return strncmp(name, "atomic_", strlen("atomic_")) == 0 ? name + strlen("atomic_") : NULL;
}

bool array_is_on_selected_atoms(const Array *array, int atoms) {
    const char *label = atomic_label(array->name);
    if (label && strcmp(label, "dipole") == 0)
        return array->width < 3 * (int64_t)atoms;
    return label && strcmp(label, "polarizability") == 0 && array->width < 9 * (int64_t)atoms;
}

bool array_is_per_atom(const Array *array, int atoms) {
    static const char *const NAMES[] = {
        "coord", "force", "aparam", "force_mag", ZERO_WEIGHT "force", ZERO_WEIGHT "atom_ener"};
    bool known = atomic_label(array->name) && !array_is_on_selected_atoms(array, atoms);
    known |= strcmp(array->name, "spin") == 0 && array->width > 1; // else it is the frame's
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        known |= strcmp(array->name, NAMES[i]) == 0;
    return known && array->width % atoms == 0;
}
