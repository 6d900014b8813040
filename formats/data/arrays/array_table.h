// The arrays that DeePMD-kit gives a meaning: their shapes, and their names in the other formats.
// An array that is not in the table is still read, packed and written, as rows of numbers.
#pragma once

#include "base/frames.h"
#include <strings.h>

// The types of a mixed-type system's atoms.
#define TYPES_ARRAY "real_atom_types"

// The names under which a frame keeps what DeePMD-kit must not train from: a partly periodic cell
// as it was given, and, after this prefix, a label of zero weight.
#define GIVEN_BOX "given_box"
#define GIVEN_PBC "given_pbc"
#define ZERO_WEIGHT "zero_weight_"

typedef enum {
    SHAPE_ROW,    // a list of values, or one for each atom
    SHAPE_SCALAR, // written without an axis of its own
    SHAPE_MATRIX  // 3 by 3
} ArrayShape;

typedef struct {
    const char *name; // NAME.npy in a set
    int values;       // for each frame, or with `per_atom` for each atom
    bool per_atom;
    bool or_multiple; // of `values`; the model decides how many
    ArrayShape shape;
    // Readers refuse another width, and values that are not finite. Names match only in their case.
    bool is_checked;
    bool one_value_is_of_frame; // despite `per_atom`: other programs use the name for a total
    const char *lmdb_key;       // NULL if it is `name`
    const char *xyz_column;     // as it is written; NULL if it is `name`
    bool is_plain_xyz_key;      // a checked array that an XYZ key or column of its name becomes
} ArrayInfo;

// Never NULL: an array that is not in the table has a row of zeros.
const ArrayInfo *array_info(const char *name);

// The name of the array that has this `lmdb_key`, or NULL.
const char *array_name_of_lmdb_key(const char *key);

static inline bool array_is_checked(const char *name) {
    return array_info(name)->is_checked;
}

static inline bool array_is_scalar(const char *name) {
    return array_info(name)->shape == SHAPE_SCALAR;
}

// The width that a checked array must have: exactly that, or a multiple where it says so. 0 for any
// other array.
int64_t array_expected_width(const char *name, int64_t atoms, bool *or_multiple);

// Whether a row is known to hold the same number of values for each atom: by the table, or because
// its name starts with "atom_" or "atomic_".
bool array_is_per_atom(const Array *array, int atoms);

// Whether it is a label that only the atoms of some types have. DeePMD-kit finds those atoms by
// type.raw, so such a label needs a standard system.
bool array_is_on_selected_atoms(const Array *array, int atoms);

// Whether two names may differ only in case, by their first letters. That saves most comparisons,
// of which each XYZ frame needs dozens.
static inline bool keys_may_match(const char *a, const char *b) {
    return ((*a ^ *b) & ~('a' ^ 'A')) == 0;
}

static inline bool keys_match(const char *a, const char *b) {
    return keys_may_match(a, b) && strcasecmp(a, b) == 0;
}

// Whether the array has one value a frame, and one of these names in any case. They end in NULL.
bool array_is_key(const Array *array, const char *const *keys);
