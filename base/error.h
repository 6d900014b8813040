// Errors as values. A function that takes an Error fills it when, and only when, it fails.
#pragma once

#include <stdbool.h>

typedef struct {
    char message[2048];
    bool out_of_memory; // the same work might succeed later, or in smaller pieces
} Error;

void error_set(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Puts "CONTEXT: " in front of the message.
void error_prefix(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// `return FAIL(error, ...)` reports and returns false. In the format, %m is the text of errno.
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
#define FAIL_IN(error, ...) (error_prefix(error, __VA_ARGS__), false)
