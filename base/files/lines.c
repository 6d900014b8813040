#include "base/files/lines.h"

#include "base/files/files.h"
#include "base/frames.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Lines lines_from(int file, const char *path, Budget *budget) {
    return (Lines){.path = path, .file = file, .arena.budget = budget};
}

bool lines_open(Lines *lines, const char *path, size_t offset, Budget *budget, Error *error) {
    size_t size = 0;
    *lines = lines_from(file_open(path, &size, error), path, budget);
    lines->offset = offset;
    return lines->file >= 0 &&
           (lseek(lines->file, (off_t)offset, SEEK_SET) >= 0 || FAIL(error, "%s: %m", path));
}

void lines_close(Lines *lines) {
    if (lines->file >= 0)
        close(lines->file);
    lines->file = -1;
    arena_free(&lines->arena);
}

static bool make_room(Lines *lines, Error *error) {
    size_t kept = lines->end - lines->start;
    if (kept >= MAX_FRAME_BYTES)
        return FAIL(error, "%s, line %" PRId64 ": a line may have up to %zu MiB", lines->path,
                    lines->number + 1, MAX_FRAME_BYTES / MIB);
    const char *old = lines->buffer;
    if (kept == lines->capacity) {
        lines->capacity = MAX(2 * kept, 64 * KIB);
        lines->buffer = arena_alloc(&lines->arena, lines->capacity + 1, 1, error);
    }
    if (lines->buffer && old && (lines->start || lines->buffer != old))
        memmove(lines->buffer, old + lines->start, kept);
    lines->start = 0;
    lines->end = kept;
    return lines->buffer != NULL;
}

// Reads more, and turns each CR that stands alone into an LF.
static bool refill(Lines *lines, Error *error) {
    if (!make_room(lines, error))
        return false;
    ssize_t got = read(lines->file, lines->buffer + lines->end, lines->capacity - lines->end);
    if (got < 0)
        return FAIL(error, "%s: %m", lines->path);
    char *at = lines->buffer + lines->end - (lines->end > 0);
    lines->ended = got == 0;
    lines->end += got;
    lines->buffer[lines->end] = '\0';
    for (; (at = strchr(at, '\r')); at++)
        if (at[1] && at[1] != '\n')
            *at = '\n';
    return true;
}

Next lines_next(Lines *lines, char **line, size_t *length, Error *error) {
    char *end = NULL;
    for (size_t seen = 0;;) {
        end = lines->buffer ? strchrnul(lines->buffer + lines->start + seen, '\n') : NULL;
        if (end && !*end && end < lines->buffer + lines->end) {
            error_set(error,
                      "%s, line %" PRId64
                      ": expected UTF-8 text; this looks like UTF-16 or binary data",
                      lines->path, lines->number + 1);
            return NEXT_FAILED;
        }
        if (end && (*end || lines->ended))
            break;
        seen = MAX(lines->end - lines->start, 1) - 1; // the last byte may be a CR
        if (!refill(lines, error))
            return NEXT_FAILED;
    }
    if (lines->start == lines->end)
        return NEXT_END;
    *line = lines->buffer + lines->start;
    size_t bytes = end - *line + (*end == '\n');
    lines->start += bytes;
    lines->offset += bytes;
    lines->number++;
    end -= end > *line && end[-1] == '\r';
    *end = '\0';
    if (**line == '\xef' && strncmp(*line, "\xef\xbb\xbf", 3) == 0) // on any line, after cat
        *line += 3;
    *length = end - *line;
    return NEXT_READY;
}

int word_shown(const char *at) {
    return (int)MIN(skip_word(at) - at, 40);
}

static const char *read_digits(const char *at, uint64_t *value) {
    for (unsigned digit; (digit = (unsigned char)*at - '0') < 10; at++)
        *value = 10 * *value + digit;
    return at;
}

double read_leading_number(const char *text, char **end) {
    char copy[128], *stop = NULL;
    double number = strtod(text, end);
    size_t digits = *end - text;
    if (**end != 'D' && **end != 'd')
        return number;
    size_t length = digits + 1 + strspn(*end + 1, "+-0123456789");
    if (length >= sizeof copy)
        return number;
    memcpy(copy, text, length);
    copy[digits] = 'e';
    copy[length] = '\0';
    number = strtod(copy, &stop);
    *end = (char *)text + (stop - copy);
    return number;
}

const char *read_number(const char *word, double *number) {
    static const double POWERS[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
    static const double SIGNS[] = {1, -1};
    // strtod is ten times slower. A quotient of two exact numbers is rounded just as it would.
    uint64_t value = 0;
    bool negative = *word == '-';
    const char *point = read_digits(word + negative, &value);
    const char *end = *point == '.' ? read_digits(point + 1, &value) : point;
    ptrdiff_t digits = end - word - negative - (*point == '.');
    if (digits > 0 && digits < COUNT_OF(POWERS) && value < UINT64_C(1) << 53 &&
        (*end == ' ' || !*end || *end == '\t')) {
        *number = SIGNS[negative] * (double)(int64_t)value / POWERS[end - point - (end > point)];
        return end;
    }
    char *stop = NULL;
    *number = read_leading_number(word, &stop);
    return stop > word && stop == skip_word(word) && *end != 'x' && *end != 'X' ? stop : NULL;
}
