// A result as a table for people, and as JSON.
#pragma once

#include "stats/bias/fit/result.h"

#include <jansson.h>
#include <stdio.h>

enum { RESULT_JSON_VERSION = 1 };

// Types that have no atoms get a row only if `all_types`, or if they are few.
void result_write_table(const Result *result, bool all_types, FILE *out);

// A new reference; NULL when memory runs out.
json_t *result_json(const Result *result);

// As JSON spells them.
const char *result_mode_name(Mode mode);
const char *result_status_name(TypeStatus status);
