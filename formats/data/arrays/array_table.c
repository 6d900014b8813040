#include "formats/data/arrays/array_table.h"

#include "base/util.h"

#include <string.h>

static const ArrayInfo ARRAYS[] = {
    {"coord", .values = 3, .per_atom = true, .is_checked = true, .lmdb_key = "coords"},
    {"box", .values = 9, .shape = SHAPE_MATRIX, .is_checked = true, .lmdb_key = "cells"},
    {"energy", .values = 1, .shape = SHAPE_SCALAR, .is_checked = true, .lmdb_key = "energies"},
    {"force", .values = 3, .per_atom = true, .is_checked = true, .lmdb_key = "forces",
     .xyz_column = "forces"},
    {"virial", .values = 9, .shape = SHAPE_MATRIX, .is_checked = true, .lmdb_key = "virials"},
    {"atom_ener", .values = 1, .per_atom = true, .is_checked = true, .is_plain_xyz_key = true},
    {"fparam", .values = 1, .or_multiple = true, .is_checked = true, .is_plain_xyz_key = true},
    {"aparam", .values = 1, .per_atom = true, .or_multiple = true, .is_checked = true,
     .is_plain_xyz_key = true},
    {TYPES_ARRAY, .values = 1, .per_atom = true, .is_checked = true},
    {"spin", .values = 3, .per_atom = true, .one_value_is_of_frame = true},
    {"force_mag", .values = 3, .per_atom = true},
    {ZERO_WEIGHT "force", .values = 3, .per_atom = true},
    {ZERO_WEIGHT "atom_ener", .values = 1, .per_atom = true},
};

const ArrayInfo *array_info(const char *name) {
    static const ArrayInfo UNKNOWN = {0};
    for (const ArrayInfo *info = ARRAYS; info < ARRAYS + COUNT_OF(ARRAYS); info++)
        if (*info->name == *name && strcmp(info->name, name) == 0)
            return info;
    return &UNKNOWN;
}

const char *array_name_of_lmdb_key(const char *key) {
    for (const ArrayInfo *info = ARRAYS; info < ARRAYS + COUNT_OF(ARRAYS); info++)
        if (info->lmdb_key && strcmp(info->lmdb_key, key) == 0)
            return info->name;
    return NULL;
}

int64_t array_expected_width(const char *name, int64_t atoms, bool *or_multiple) {
    const ArrayInfo *info = array_info(name);
    *or_multiple = info->or_multiple;
    return info->is_checked ? info->values * (info->per_atom ? atoms : 1) : 0;
}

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
    const ArrayInfo *info = array_info(array->name);
    if (info->one_value_is_of_frame && array->width <= 1)
        return false;
    const bool by_prefix = atomic_label(array->name) && !array_is_on_selected_atoms(array, atoms);
    return (info->per_atom || by_prefix) && array->width % atoms == 0;
}

bool array_is_key(const Array *array, const char *const *keys) {
    for (; array->width == 1 && *keys; keys++)
        if (keys_match(array->name, *keys))
            return true;
    return false;
}
