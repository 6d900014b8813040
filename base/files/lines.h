// Text files as a stream of lines, and the words and numbers in a line.
#pragma once

#include "base/arena.h"
#include "base/pipeline.h"

#include <stdint.h>

typedef struct {
    const char *path;
    int file;
    int64_t number; // of the last line, from 1
    size_t offset;  // of the next line in the file
    Arena arena;
    char *buffer;
    size_t capacity, start, end;
    bool ended;
} Lines;

// Opens a regular file at the start of a line. `path` is kept. Call lines_close after a failure
// too.
bool lines_open(Lines *lines, const char *path, size_t offset, Budget *budget, Error *error);

// Takes over a descriptor, which may be a pipe's.
Lines lines_from(int file, const char *path, Budget *budget);
void lines_close(Lines *lines);

// Lines end in LF, CR LF or CR. The line is a string without that end or a byte order mark, and the
// caller's to change until the next call.
Next lines_next(Lines *lines, char **line, size_t *length, Error *error);

// The bytes of white space at `at`. Text pasted from a page can hold no-break spaces.
static inline int space_length(const char *at) {
    if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
        return 1;
    return at[0] == '\xc2' && at[1] == '\xa0' ? 2 : 0;
}

static inline const char *skip_space(const char *at) {
    while (*at == ' ')
        at++;
    for (int length; (length = space_length(at));)
        at += length;
    return at;
}

static inline const char *skip_word(const char *at) {
    while ((signed char)*at > ' ' || (*at && !space_length(at)))
        at++;
    return at;
}

// How much of the word at `at` a message shows.
int word_shown(const char *at);

// As strtod, but the exponent may also begin with Fortran's D.
double read_leading_number(const char *text, char **end);

// Reads a word that is one number, correctly rounded, and returns its end. NULL for any other word.
const char *read_number(const char *word, double *number);
