// The second line of an extended XYZ frame: KEY=VALUE pairs, with ASE's quotes and brackets.
#pragma once

#include "base/arena.h"

#include <stdint.h>

enum { MAX_XYZ_FIELDS = 1024 }; // keys and columns together

// A pair of the line, or an entry of its Properties.
typedef struct {
    const char *name;
    char *text;    // of a pair; NULL for a column
    char kind;     // of a column: R, I, L or S
    int width;     // of a column
    bool taken;    // it has been given a meaning
    void *out;     // where a column's values go, if anywhere
    double factor; // by which they are still to be multiplied
} XyzField;

typedef struct {
    XyzField *fields; // the pairs, then the columns
    int count, first_column;
    bool has_words; // without a value, as in the comment of a plain XYZ file
} XyzHeader;

// Changes the line, and points into it. A key with an empty value is left out.
bool xyz_header_parse(char *line, Arena *arena, XyzHeader *header, Error *error);

// The numbers of a value, in the order of writing. `*count` is 0 if it holds anything else.
bool xyz_value_numbers(const char *text, Arena *arena, double **numbers, int64_t *count,
                       Error *error);

// Reads T, F, True, false, 1 and the like. Returns the word's end, or NULL.
const char *xyz_read_truth(const char *word, bool *truth);
