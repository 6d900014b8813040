#include "formats/data/selection/list_file.h"

#include "base/files/lines.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char ESCAPED[] = "\"\\\t\n\r", ESCAPES[] = "\"\\tnr";

// Text pasted from a page can end in a no-break space.
static char *trim(char *text, size_t length) {
    for (int last = 1; length && last; length -= last)
        last = space_length(text + length - 1) == 1                 ? 1
               : length > 1 && space_length(text + length - 2) == 2 ? 2
                                                                    : 0;
    text[length] = '\0';
    return (char *)skip_space(text);
}

// Takes the quotes off the start of a line, in place. Returns what follows them, or NULL. A
// spreadsheet doubles a quote within quotes.
static char *unquote(char *line) {
    char *to = line;
    for (char *at = line + 1; *at; at++) {
        const char *escape = *at == '\\' && at[1] ? strchr(ESCAPES, at[1]) : NULL;
        if (*at == '"') {
            at++;
            if (*at != '"') {
                *to = '\0';
                return at;
            }
        }
        if (escape) {
            *++at = ESCAPED[escape - ESCAPES];
        } else if (at[0] == '\\' && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
                   isxdigit((unsigned char)at[3])) {
            at += 3;
            *at = (char)strtol((char[]){at[-1], at[0], '\0'}, NULL, 16);
        }
        *to++ = *at;
    }
    return NULL;
}

static bool parse_entry(char *line, bool with_frames, ListEntry *entry, Error *error) {
    const bool quoted = *line == '"';
    char *rest = quoted ? unquote(line) : line;
    char *tab = rest && with_frames ? strrchr(rest, '\t') : NULL;
    double frame = -1;
    if (tab &&
        (!text_to_number(tab + 1, &frame) || frame < 0 || frame > 0x1p53 || frame != floor(frame)))
        return FAIL(error, "expected a frame's number after the tab, found '%.40s'", tab + 1);
    if (tab)
        rest = trim(rest, tab - rest);
    if (!rest || (quoted && *rest))
        return FAIL(error, "a name in quotes must end with one; put ./ before a name that starts "
                           "with a quote of its own");
    *entry = (ListEntry){.name = line, .frame = (int64_t)frame};
    return true;
}

bool list_file_read(const char *path, bool with_frames,
                    bool (*take)(void *context, ListEntry entry, Error *error), void *context,
                    Error *error) {
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FAIL(error, "%s: %m", path);
    Lines lines = lines_from(file, path, NULL);
    char *line = NULL;
    size_t length = 0;
    Next next = NEXT_READY;
    bool ok = true;
    while (ok && (next = lines_next(&lines, &line, &length, error)) == NEXT_READY) {
        ListEntry entry;
        line = trim(line, length);
        ok = !*line || *line == '#' ||
             (parse_entry(line, with_frames, &entry, error) && take(context, entry, error)) ||
             FAIL_IN(error, "%s, line %" PRId64, path, lines.number);
    }
    lines_close(&lines);
    return ok && next == NEXT_END;
}

static bool needs_quotes(const char *name) {
    size_t length = strlen(name);
    return !text_is_printable(name) || *name == '"' || space_length(name) ||
           strncmp(name, "\xef\xbb\xbf", 3) == 0 || (length && name[length - 1] == ' ') ||
           (length > 1 && space_length(name + length - 2) == 2);
}

static void write_quoted(FILE *list, const char *name) {
    const bool printable = text_is_printable(name);
    fputc('"', list);
    for (; *name; name++) {
        const char *escaped = strchr(ESCAPED, *name);
        if (escaped)
            fprintf(list, "\\%c", ESCAPES[escaped - ESCAPED]);
        else
            fprintf(list, printable || isprint((unsigned char)*name) ? "%c" : "\\x%02x",
                    (unsigned char)*name);
    }
    fputc('"', list);
}

void list_file_write_entry(FILE *list, const char *name, int64_t frame) {
    if (needs_quotes(name))
        write_quoted(list, name);
    else
        fprintf(list, "%s%s", *name == '#' ? "./" : "", name);
    if (frame >= 0)
        fprintf(list, "\t%" PRId64, frame);
    fputc('\n', list);
}

char *list_file_tidy_path(char *path) {
    char *const start = path + (*path == '/');
    char *to = start;
    for (const char *at = path; *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/");
        if (length > 1 || *at != '.') {
            if (to > start)
                *to++ = '/';
            to = (char *)memmove(to, at, length) + length;
        }
        at += length;
    }
    if (to == path && *path)
        *to++ = '.';
    *to = '\0';
    return path;
}
