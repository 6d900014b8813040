// An extended XYZ frame while it is decoded: taking its fields by name, and making them arrays.
#pragma once

#include "formats/data/common/frame_runs.h"
#include "formats/data/xyz/xyz_declared_units.h"

typedef struct {
    const ReaderOptions *options;
    const char *path;
    double unit_options[XYZ_UNIT_COUNT]; // as factors; 0 for one that is not given
    unsigned labels_seen;                // a bit for each XyzLabel; threads add to it
} XyzFile;

// All that it points to, but the file, belongs to `found->arena`.
typedef struct {
    XyzFile *file;
    XyzHeader header;
    FoundSystems *found;
    DecodedFrame *frame;
    XyzField *labels[XYZ_LABEL_COUNT]; // NULL for those that the frame lacks
    XyzFactors factors;
    double volume; // of the cell as it is given, in the file's unit
    Error *error;
} XyzDecoding;

// Takes the first field from `*at` on that has no meaning yet and one of these names, or gives
// NULL.
XyzField *xyz_take_next(XyzDecoding *decoding, bool is_column, const char *const *names,
                        int (*compare)(const char *, const char *), int *at);

// The same for one name, in any case.
XyzField *xyz_take(XyzDecoding *decoding, bool is_column, const char *name);

// NULL on failure. A tensor may also be six numbers in Voigt's order.
double *xyz_read_numbers(XyzDecoding *decoding, const XyzField *field, int expected,
                         bool is_tensor);

// Multiplies the values by the factor, and makes them an array of the frame.
bool xyz_add_pair(XyzDecoding *decoding, const char *name, double *values, int64_t count,
                  double factor);

// A column's values come with xyz_atoms_read, and xyz_scale_columns then applies the factors.
bool xyz_add_column(XyzDecoding *decoding, const char *name, XyzField *column, double factor);
bool xyz_add_vectors(XyzDecoding *decoding, const char *name, XyzField *column, double factor);
void xyz_scale_columns(const XyzHeader *header, int atoms);
