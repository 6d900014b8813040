// Errors as values. A function that takes an Error fills it when, and only when, it fails.
#pragma once

#include <stdbool.h>

// What a caller may act on. Messages are only for people.
typedef enum {
    ERROR_OTHER,
    ERROR_OUT_OF_MEMORY,   // the same work might succeed later, or in smaller pieces
    ERROR_NOT_IMPLEMENTED, // the input is sound, but uses a feature that we lack
    ERROR_ENOUGH,          // no fault: a callback ends a reading early
} ErrorCode;

typedef struct {
    char message[2048];
    ErrorCode code;
} Error;

// The code becomes ERROR_OTHER.
void error_set(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// For when malloc, or a library, gets no memory.
void error_no_memory(Error *error);

// Puts "CONTEXT: " in front of the message, and keeps the code.
void error_prefix(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// `return FAIL(error, ...)` reports and returns false. In the format, %m is the text of errno.
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
#define FAIL_AS(error, as, ...) (error_set(error, __VA_ARGS__), (error)->code = (as), false)
#define FAIL_NO_MEMORY(error) (error_no_memory(error), false)
#define FAIL_IN(error, ...) (error_prefix(error, __VA_ARGS__), false)
