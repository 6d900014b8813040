// Which units the numbers of an extended XYZ frame are in, by its keys and by the options.
#pragma once

#include "formats/data/common/reader_options.h"
#include "formats/data/xyz/xyz_header.h"

// Factors that give eV and Å.
typedef struct {
    double of[XYZ_UNIT_COUNT]; // 0 if nothing states the unit
    double virial, length;
} XyzFactors;

// Takes the header's keys that declare units. `options` has the factors of the options, or 0, and
// `labels` the frame's labels, or NULL.
bool xyz_units_take(XyzHeader *header, const double options[XYZ_UNIT_COUNT],
                    XyzField *const labels[XYZ_LABEL_COUNT], XyzFactors *factors, Error *error);

// The factor of a quantity, which is 1 if nothing states its unit.
static inline double xyz_factor(const XyzFactors *factors, XyzUnit quantity) {
    return factors->of[quantity] != 0 ? factors->of[quantity] : 1;
}
