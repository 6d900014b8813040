// What the programs say on standard error. Any thread may call these.
#pragma once

#include "formats/data/reader.h"

#include <jansson.h>

// A line, unless -q was given.
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A line that starts with the program's name and the label.
void cli_print(const char *label, const char *text);

// Printed even with -q, once, and kept for the JSON and the report.
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Gives a reader its ways to warn, and to say what it leaves out.
void cli_listen_to(ReaderOptions *options);

// The same inputs are about to be read again, so what they leave out is counted anew.
void cli_restart_reading(void);

// Warns of what shows only once all is read, such as a pattern that has matched nothing.
void cli_conclude_reading(void);

// The kept warnings in the order in which they came; NULL past the last. They last until
// cli_finish.
const char *cli_warning_at(int index);

// Says again, and keeps, what cli_warning_at gave in an earlier run.
void cli_repeat_warning(const char *text);

// Concludes the reading, and lists the kept warnings. A new reference; NULL when memory runs out.
json_t *cli_warnings_json(void);

// Adds that list to a JSON result, and returns the result.
json_t *cli_with_warnings(json_t *result);

// Says how the run ended; `error` is NULL if it went well. This is the last call.
void cli_end_messages(const Error *error);
