// Jansson values from ours.
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

// These return a new reference, or NULL when memory runs out.
json_t *json_number_or_null(double value); // null for NaN
json_t *json_text(const char *text);       // bytes that are not UTF-8 become \xNN

// Appends, taking over both references. Returns the list, or NULL if either is NULL.
json_t *json_appended(json_t *list, json_t *item);

// Writes the value and a newline, and releases it. Fails if it is NULL.
bool json_write(json_t *value, FILE *out, Error *error);
