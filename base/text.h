// Users' text on its way into terminals, JSON and CSV. Paths are bytes and need not be UTF-8.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

// Whether the text is valid UTF-8 without control characters.
bool text_is_printable(const char *text);

// Writes the text with control characters and invalid bytes as \xNN.
void text_write_printable(FILE *out, const char *text);

// The same, with the characters that mean something in HTML escaped.
void text_write_html(FILE *out, const char *text);

// Writes a relative path as one CSV field, quoted where RFC 4180 asks for it.
void text_write_csv_path(FILE *out, const char *text);

// One word of a shell's command line, without control characters. In the arena;
// NULL on failure.
const char *text_quote_for_shell(const char *text, Arena *arena, Error *error);

// Reads a text that is one finite number. Otherwise returns false and leaves `*number` alone.
bool text_to_number(const char *text, double *number);
