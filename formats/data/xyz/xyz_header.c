#include "formats/data/xyz/xyz_header.h"

#include "base/files/lines.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_COLUMN_WIDTH = 1 << 20 };

static char closer_of(char opener) {
    switch (opener) {
    case '"':
    case '\'': return opener;
    case '{': return '}';
    case '[': return ']';
    default: return 0;
    }
}

// Unquotes the key or value at `*from` in place, and moves past it. Returns the end of the result,
// which the caller terminates. Sets `*open` to the text after a quote that is never closed.
static char *take_token(char **from, bool of_key, const char **open) {
    char *at = *from, *out = at;
    char opener = 0, closer = 0;
    for (int depth = 0; *at; at++) {
        if (*at == '\\' && at[1]) {
            *out++ = *++at;
        } else if (depth) {
            depth += *at == closer ? -1 : *at == opener;
            if (depth)
                *out++ = *at;
            else
                *open = NULL;
        } else if ((closer = closer_of(*at))) {
            opener = *at;
            depth = 1;
            *open = out;
        } else if (space_length(at) || (of_key && *at == '=')) {
            break;
        } else {
            *out++ = *at;
        }
    }
    *from = at;
    return out;
}

static bool add_field(XyzHeader *header, XyzField field, Arena *arena, Error *error) {
    if (header->count == MAX_XYZ_FIELDS)
        return FAIL(error, "a frame may have up to %d keys and columns", MAX_XYZ_FIELDS);
    return ARENA_PUSH(arena, header->fields, header->count, field, error);
}

// Whether a key and its = begin here, so that the key before has no value.
static bool is_key(const char *at) {
    const char *end = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    end = end ? end + 1 : at;
    while (*end && *end != '=' && !closer_of(*end) && !space_length(end))
        end++;
    return end > at && *skip_space(end) == '=';
}

static bool parse_pairs(char *at, Arena *arena, XyzHeader *header, Error *error) {
    for (at = (char *)skip_space(at); *at;) {
        const char *open = NULL;
        XyzField field = {.name = at};
        char *key_end = take_token(&at, true, &open), *end = key_end;
        at = (char *)skip_space(at);
        if (*at == '=') {
            bool spaced = space_length(at + 1) > 0;
            at = (char *)skip_space(at + 1);
            if (spaced && is_key(at))
                continue;
            field.text = at;
            end = take_token(&at, false, &open);
            at = (char *)skip_space(at);
        }
        *key_end = *end = '\0';
        if (open && strchr(open, '='))
            return FAIL(error, "a quote or bracket in the second line is not closed");
        header->has_words |= !field.text;
        if (field.text && *skip_space(field.text) && !add_field(header, field, arena, error))
            return false;
    }
    return true;
}

static bool parse_columns(char *text, Arena *arena, XyzHeader *header, Error *error) {
    while (text) {
        const char *name = strsep(&text, ":"), *kind = strsep(&text, ":");
        const char *width = strsep(&text, ":");
        char *end = NULL;
        long count = width ? strtol(width, &end, 10) : 0;
        if (count < 1 || count > MAX_COLUMN_WIDTH || *end || strlen(kind) != 1 ||
            !strchr("RILSrils", *kind))
            return FAIL(error, "Properties: expected NAME:KIND:WIDTH, such as pos:R:3, for '%.40s'",
                        name);
        XyzField column = {.name = name, .kind = (char)(*kind & ~0x20), .width = (int)count};
        if (!add_field(header, column, arena, error))
            return false;
    }
    return true;
}

bool xyz_header_parse(char *line, Arena *arena, XyzHeader *header, Error *error) {
    *header = (XyzHeader){0};
    if (!parse_pairs(line, arena, header, error))
        return false;
    header->first_column = header->count;
    for (XyzField *field = header->fields; field && field < header->fields + header->count; field++)
        if (strcasecmp(field->name, "Properties") == 0) {
            field->taken = true;
            return parse_columns(field->text, arena, header, error);
        }
    char *plain = arena_printf(arena, error, "species:S:1:pos:R:3");
    return plain && parse_columns(plain, arena, header, error);
}

bool xyz_value_numbers(const char *text, Arena *arena, double **numbers, int64_t *count,
                       Error *error) {
    text += strncmp(text, "_JSON ", 6) == 0 ? 6 : 0; // how ASE writes a matrix
    char *words = arena_copy(arena, text, strlen(text) + 1, error);
    *numbers = NULL;
    *count = 0;
    if (!words)
        return false;
    for (char *at = words; (at = strpbrk(at, ",[]"));)
        *at = ' ';
    for (const char *at = skip_space(words); *at; at = skip_space(at)) {
        double number = 0;
        if (!(at = read_number(at, &number))) {
            *count = 0;
            return true;
        }
        if (!ARENA_PUSH(arena, *numbers, *count, number, error))
            return false;
    }
    return true;
}

const char *xyz_read_truth(const char *word, bool *truth) {
    static const char *const WORDS[] = {"F", "T", "false", "true", "0", "1"};
    size_t length = strcspn(word, " \t,]");
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++)
        if (strlen(WORDS[i]) == length && strncasecmp(word, WORDS[i], length) == 0) {
            *truth = i % 2;
            return word + length;
        }
    return NULL;
}
