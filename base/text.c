#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The length of the printable character at the start of the text, or 0.
static int printable_length(const char *text) {
    static const unsigned LEAST[] = {0, 0x20, 0xa0, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    unsigned code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= LEAST[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

bool text_is_printable(const char *text) {
    for (int length; (length = printable_length(text)) > 0;)
        text += length;
    return !*text;
}

static void write_escaped(FILE *out, const char *text, const char *entities) {
    while (*text) {
        int length = printable_length(text);
        if (strchr(entities, *text))
            fprintf(out, "&#%d;", *text);
        else if (length)
            fwrite(text, 1, length, out);
        else
            fprintf(out, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

void text_write_printable(FILE *out, const char *text) {
    write_escaped(out, text, "");
}

void text_write_html(FILE *out, const char *text) {
    write_escaped(out, text, "&<>\"'");
}

void text_write_csv_path(FILE *out, const char *text) {
    bool quoted = strpbrk(text, ",\"\r\n") != NULL;
    if (quoted)
        fputc('"', out);
    // A spreadsheet would run these as formulas. With "./" in front, a path still means the same.
    if (*text && strchr("=+-@\t\r", *text))
        fputs("./", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    if (quoted)
        fputc('"', out);
}

const char *text_quote_for_shell(const char *text, Arena *arena, Error *error) {
    // Only $'...' can spell a byte that must not reach the terminal.
    const bool escapes = !text_is_printable(text);
    char *quoted = ARENA_ARRAY(arena, char, 4 * strlen(text) + sizeof "$''", error);
    if (!quoted)
        return NULL;
    char *at = stpcpy(quoted, escapes ? "$'" : "'");
    while (*text) {
        int length = printable_length(text);
        if (escapes && (!length || *text == '\'' || *text == '\\'))
            at += sprintf(at, "\\x%02x", (unsigned char)*text);
        else
            at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, length);
        text += length ? length : 1;
    }
    stpcpy(at, "'");
    return quoted;
}

bool text_to_number(const char *text, double *number) {
    char *end = NULL;
    double value = strtod(text, &end);
    if (end == text || end[strspn(end, " \t")] || !isfinite(value))
        return false;
    *number = value;
    return true;
}
