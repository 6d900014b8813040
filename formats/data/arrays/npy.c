#include "formats/data/arrays/npy.h"

#include "base/files/files.h"
#include "base/util.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_HEADER_BYTES = 16 * 1024, WINDOW_BYTES = 256 * 1024, AHEAD_BYTES = 1 << 20 };

// The header is a Python dict with three keys. Returns the start of one's value, or NULL.
static const char *find_value(const char *header, const char *end, const char *key) {
    const char *at = memmem(header, end - header, key, strlen(key));
    if (!at)
        return NULL;
    at += strlen(key);
    at += strspn(at, "'\" ");
    return *at == ':' ? at + 1 + strspn(at + 1, " ") : NULL;
}

static bool parse_shape(const char *at, NpyFile *file) {
    if (*at++ != '(')
        return false;
    file->count = 1;
    for (file->rank = 0;; file->rank++) {
        at += strspn(at, " ,L"); // Python 2 wrote 3L
        if (*at == ')')
            return true;
        if (!isdigit((unsigned char)*at) || file->rank == NPY_MAX_RANK)
            return false;
        char *end = NULL;
        int64_t length = file->shape[file->rank] = strtoll(at, &end, 10);
        if (__builtin_mul_overflow(file->count, length, &file->count) ||
            MAX(length, file->count) > INT64_MAX / 16)
            return false;
        at = end;
    }
}

static void parse_descr(const char *at, NpyFile *file) {
    if (*at != '\'' && *at != '"') {
        snprintf(file->descr, sizeof file->descr, "structured");
        return;
    }
    snprintf(file->descr, sizeof file->descr, "%.*s", (int)strcspn(at + 1, "'\""), at + 1);
    bool has_order = file->descr[0] && strchr("<>|=", file->descr[0]);
    file->big_endian = file->descr[0] == '>';
    file->numeric = number_from_code(file->descr + has_order, &file->type);
}

bool npy_parse_header(const char *bytes, size_t size, NpyFile *file, Error *error) {
    static const char LFS[] = "version https://git-lfs";
    const unsigned char *start = (const unsigned char *)bytes;
    if (strncmp(bytes, LFS, sizeof LFS - 1) == 0)
        return FAIL(error, "%s: this is a Git LFS pointer; run git lfs pull", file->path);
    if (memcmp(bytes, "\x93NUMPY", MIN(size, 6)) != 0)
        return FAIL(error, "%s: not a NumPy .npy file", file->path);
    if (size < 12)
        return FAIL(error, "%s: truncated: it has only %zu bytes", file->path, size);
    if (start[6] < 1 || start[6] > 3)
        return FAIL(error, "%s: unknown .npy version %d", file->path, start[6]);
    size_t length_bytes = start[6] == 1 ? 2 : 4;
    uint32_t length = 0;
    memcpy(&length, bytes + 8, length_bytes);
    file->data_offset = 8 + length_bytes + length;
    if (file->data_offset > size)
        return FAIL(error, "%s: the header is truncated or too long", file->path);

    const char *header = bytes + 8 + length_bytes;
    const char *descr = find_value(header, header + length, "descr");
    const char *order = find_value(header, header + length, "fortran_order");
    const char *shape = find_value(header, header + length, "shape");
    if (descr)
        parse_descr(descr, file);
    if (descr && !file->numeric)
        return true;
    if (!descr || !order || !shape || !parse_shape(shape, file) ||
        (strncmp(order, "True", 4) != 0 && strncmp(order, "False", 5) != 0))
        return FAIL(error, "%s: the header is damaged, or has more than %d dimensions", file->path,
                    NPY_MAX_RANK);
    file->fortran_order = *order == 'T';

    char text[200];
    size_t expected = file->count * number_size(file->type);
    size_t found = file->file_bytes - file->data_offset;
    if (found < expected)
        return FAIL(error, "%s: truncated: shape %s needs %zu bytes of data, found %zu", file->path,
                    npy_shape_text(file, text), expected, found);
    // Bytes that got into the header push its last newline, and all the values, out of place.
    if (found > expected && bytes[file->data_offset - 1] != '\n')
        return FAIL(error, "%s: the header is longer than it says; was the file copied as text?",
                    file->path);
    return true;
}

static bool needs_transposing(const NpyFile *file) {
    return file->fortran_order && file->rank > 1 && file->count > 0;
}

// The file is opened anew for each range, so the kernel cannot tell that more will be read.
static void read_ahead(const NpyFile *file, int descriptor, size_t offset) {
    if (offset < file->file_bytes)
        posix_fadvise(descriptor, (off_t)offset, AHEAD_BYTES, POSIX_FADV_WILLNEED);
}

bool npy_open(const char *path, size_t preload_bytes, Arena *arena, NpyFile *file, Error *error) {
    *file = (NpyFile){.path = path};
    int descriptor = file_open(path, &file->file_bytes, error);
    if (descriptor < 0)
        return false;
    bool whole = file->file_bytes <= preload_bytes;
    char header[MAX_HEADER_BYTES + 1];
    size_t size = whole ? file->file_bytes : MIN(file->file_bytes, MAX_HEADER_BYTES);
    char *bytes = whole ? arena_alloc(arena, size + 1, 1, error) : header;
    bool ok = bytes && file_read(descriptor, path, bytes, size, 0, error);
    if (preload_bytes)
        read_ahead(file, descriptor, size);
    close(descriptor);
    if (!ok)
        return false;
    bytes[size] = '\0';
    if (!npy_parse_header(bytes, size, file, error))
        return false;
    if (whole && file->numeric && !needs_transposing(file) && !file->big_endian)
        file->values = bytes + file->data_offset;
    return true;
}

// Where a column, numbered as the file stores them, comes in a row in C order.
static int64_t column_in_c_order(const NpyFile *file, int64_t column) {
    int64_t position = 0;
    for (int axis = 1; axis < file->rank; axis++) {
        position = position * file->shape[axis] + column % file->shape[axis];
        column /= file->shape[axis];
    }
    return position;
}

// The file holds whole columns one after another. Short ones are read several at a time.
static bool read_transposed(const NpyFile *file, int descriptor, int64_t first, int64_t count,
                            char *out, Error *error) {
    int64_t size = (int64_t)number_size(file->type);
    int64_t height = file->shape[0];
    int64_t width = file->count / height;
    int64_t first_row = first / width;
    int64_t rows = DIVIDE_UP(first + count, width) - first_row;
    int64_t step = MAX(WINDOW_BYTES / (height * size), 1);
    char *window = malloc(((step - 1) * height + rows) * size);
    bool ok = window || FAIL_NO_MEMORY(error);
    for (int64_t start = 0; ok && start < width; start += step) {
        int64_t columns = MIN(step, width - start);
        ok = file_read(descriptor, file->path, window, ((columns - 1) * height + rows) * size,
                       file->data_offset + (start * height + first_row) * size, error);
        for (int64_t column = 0; ok && column < columns; column++) {
            int64_t at = first_row * width + column_in_c_order(file, start + column) - first;
            for (int64_t row = 0; row < rows; row++, at += width)
                if (at >= 0 && at < count)
                    memcpy(out + at * size, window + (column * height + row) * size, size);
        }
    }
    free(window);
    return ok;
}

bool npy_read(const NpyFile *file, int64_t first, int64_t count, void *out, Error *error) {
    size_t size = number_size(file->type);
    if (file->values) {
        memcpy(out, (const char *)file->values + first * size, count * size);
        return true;
    }
    if (file->read)
        return file->read(file, first, count, out, error);
    size_t file_bytes = 0;
    int descriptor = file_open(file->path, &file_bytes, error);
    if (descriptor < 0)
        return false;
    bool ok = file_bytes == file->file_bytes ||
              FAIL(error, "%s: the file changed while it was read", file->path);
    if (ok && needs_transposing(file))
        ok = read_transposed(file, descriptor, first, count, out, error);
    else if (ok)
        ok = file_read(descriptor, file->path, out, count * size, file->data_offset + first * size,
                       error);
    if (!needs_transposing(file))
        read_ahead(file, descriptor, file->data_offset + (first + count) * size);
    close(descriptor);
    if (ok && file->big_endian)
        numbers_swap_bytes(file->type, out, count);
    return ok;
}

bool npy_preload(NpyFile *file, size_t preload_bytes, Arena *arena, Error *error) {
    size_t bytes = file->count * number_size(file->type);
    if (!bytes || bytes > preload_bytes)
        return true;
    void *values = arena_alloc(arena, bytes, 1, error);
    if (!values || !npy_read(file, 0, file->count, values, error))
        return false;
    file->values = values;
    return true;
}

void npy_set_type(NpyFile *file, NumberType type) {
    file->numeric = true;
    file->type = type;
    snprintf(file->descr, sizeof file->descr, "%c%s", number_size(type) > 1 ? '<' : '|',
             number_code(type));
}

const char *npy_shape_text(const NpyFile *file, char text[200]) {
    int used = sprintf(text, "(");
    for (int axis = 0; axis < file->rank; axis++)
        used += sprintf(text + used, "%s%" PRId64, axis ? ", " : "", file->shape[axis]);
    sprintf(text + used, file->rank == 1 ? ",)" : ")");
    return text;
}
