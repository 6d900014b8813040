#include "formats/data/deepmd/raw_array.h"

#include "base/files/lines.h"
#include "base/util.h"

#include <inttypes.h>
#include <string.h>

enum { MARK_SPACING = 32 * 1024 };

// A place from which the file can be read.
typedef struct {
    int64_t values, lines; // before it
    size_t offset;
} Mark;

typedef struct {
    Mark *marks;
    int64_t mark_count;
    Budget *budget;
} RawIndex;

// Gives the first word of the next line that has any.
static Next next_row(Lines *lines, const char **row, Error *error) {
    for (;;) {
        char *line = NULL;
        size_t length = 0;
        Next next = lines_next(lines, &line, &length, error);
        if (next != NEXT_READY)
            return next;
        *strchrnul(line, '#') = '\0';
        *row = skip_space(line);
        if (**row)
            return NEXT_READY;
    }
}

static bool prefix_row(const Lines *lines, int64_t row, Error *error) {
    return FAIL_IN(error, "%s, line %" PRId64 ", frame %" PRId64, lines->path, lines->number, row);
}

static bool read_values(const NpyFile *file, Lines *lines, int64_t at, int64_t first, int64_t count,
                        double *out, Error *error) {
    while (at < first + count) {
        const char *word = NULL;
        Next next = next_row(lines, &word, error);
        if (next != NEXT_READY)
            return next == NEXT_END &&
                   FAIL(error, "%s: the file changed while it was read", file->path);
        for (; *word && at < first + count; at++) {
            const char *end = at < first ? skip_word(word) : read_number(word, &out[at - first]);
            if (!end) {
                error_set(error, "expected a number, found '%.*s'", word_shown(word), word);
                return prefix_row(lines, at / (file->count / file->shape[0]), error);
            }
            word = skip_space(end);
        }
    }
    return true;
}

static bool read_range(const NpyFile *file, int64_t first, int64_t count, void *out, Error *error) {
    const RawIndex *index = file->context;
    const Mark *mark = index->marks;
    for (int64_t left = index->mark_count; left > 1; left -= left / 2)
        if (mark[left / 2].values <= first)
            mark += left / 2;
    Lines lines;
    bool ok = lines_open(&lines, file->path, mark->offset, index->budget, error);
    lines.number = mark->lines;
    ok = ok && read_values(file, &lines, mark->values, first, count, out, error);
    lines_close(&lines);
    return ok;
}

static bool measure_row(const char *word, bool check_numbers, NpyFile *file, Error *error) {
    int64_t width = 0;
    for (double number = 0; *word; word = skip_space(skip_word(word)), width++)
        if ((check_numbers || !file->count) && !read_number(word, &number))
            return FAIL(error, "expected a number, found '%.*s'", word_shown(word), word);
    if (file->count && width != file->shape[1])
        return FAIL(error, "expected %" PRId64 " values, as in frame 0, found %" PRId64,
                    file->shape[1], width);
    file->shape[0]++;
    file->shape[1] = width;
    file->count += width;
    return true;
}

static bool measure(Lines *lines, bool check_numbers, Arena *arena, RawIndex *index, NpyFile *file,
                    Error *error) {
    for (size_t next_mark = 0;;) {
        Mark mark = {.values = file->count, .lines = lines->number, .offset = lines->offset};
        if (mark.offset >= next_mark) {
            next_mark = mark.offset + MARK_SPACING;
            if (!ARENA_PUSH(arena, index->marks, index->mark_count, mark, error))
                return false;
        }
        const char *row = NULL;
        Next next = next_row(lines, &row, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        if (!measure_row(row, check_numbers, file, error))
            return prefix_row(lines, file->shape[0], error);
    }
}

bool raw_array_open(const char *path, bool may_be_text, size_t preload_bytes, Arena *arena,
                    NpyFile *file, Error *error) {
    RawIndex *index = ARENA_ZEROED(arena, RawIndex, 1, error);
    if (!index)
        return false;
    index->budget = arena->budget;
    *file = (NpyFile){
        .path = path, .descr = "<f8", .type = NUMBER_F64, .read = read_range, .context = index};
    Lines lines;
    bool opened = lines_open(&lines, path, 0, arena->budget, error);
    file->numeric = opened && measure(&lines, may_be_text, arena, index, file, error);
    file->file_bytes = lines.offset;
    file->rank = file->shape[1] > 1 ? 2 : 1;
    lines_close(&lines);
    if (!file->numeric)
        return opened && may_be_text && error->code != ERROR_OUT_OF_MEMORY;
    return npy_preload(file, preload_bytes, arena, error);
}
