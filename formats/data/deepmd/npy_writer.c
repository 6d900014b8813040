#include "formats/data/deepmd/npy_writer.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_at(int file, const void *data, size_t bytes, size_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t step =
            pwrite(file, (const char *)data + done, bytes - done, (off_t)(offset + done));
        if (step < 0)
            return false;
        done += step;
    }
    return true;
}

// Closes the file, and reports the first error.
static bool end_writing(int file, bool ok, const char *path, Error *error) {
    ok = ok || FAIL(error, "cannot write %s: %m", path);
    return (file < 0 || close(file) == 0 || FAIL(error, "cannot write %s: %m", path)) && ok;
}

static void make_folders_above(const char *path) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(folder, 0777); // opening the file tells what went wrong
    }
}

bool file_create(const char *path, Blob content, Error *error) {
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int file = open(path, flags, 0666);
    if (file < 0 && errno == ENOENT) {
        make_folders_above(path);
        file = open(path, flags, 0666);
    }
    return end_writing(file, file >= 0 && write_at(file, content.data, content.size, 0), path,
                       error);
}

// The same bytes as NumPy writes, which leaves room for the slowest axis to grow.
bool npy_create(NpyFile *file, Error *error) {
    enum { START = 10, ALIGNMENT = 64, GROWTH_DIGITS = 21 };
    char header[512] = "\x93NUMPY\x01", shape[200];
    int order = number_size(file->type) == 1 ? '|' : file->big_endian ? '>' : '<';
    int length =
        START + sprintf(header + START, "{'descr': '%c%s', 'fortran_order': %s, 'shape': %s, }",
                        order, number_code(file->type), file->fortran_order ? "True" : "False",
                        npy_shape_text(file, shape));
    int room = 0;
    if (file->rank > 0)
        room = GROWTH_DIGITS -
               snprintf(NULL, 0, "%lld",
                        (long long)file->shape[file->fortran_order ? file->rank - 1 : 0]);
    int size = ROUND_UP(length + room + 2, ALIGNMENT);
    memset(header + length, ' ', size - length);
    header[size - 1] = '\n';
    memcpy(header + START - 2, &(uint16_t){size - START}, 2);
    file->data_offset = size;
    file->count = 1;
    for (int axis = 0; axis < file->rank; axis++)
        file->count *= file->shape[axis];
    return file_create(file->path, (Blob){header, size}, error);
}

// Where the file stores a column that is numbered as in a row in C order.
static int64_t stored_column(const NpyFile *file, int64_t column) {
    int64_t position = 0;
    for (int axis = file->rank - 1; axis > 0; axis--) {
        position = position * file->shape[axis] + column % file->shape[axis];
        column /= file->shape[axis];
    }
    return position;
}

// The file holds whole columns one after another. `column` has room for one.
static bool write_transposed(const NpyFile *file, int descriptor, int64_t first, int64_t count,
                             const char *values, char *column) {
    size_t size = number_size(file->type);
    int64_t height = file->shape[0], width = file->count / height;
    for (int64_t start = 0; start < MIN(count, width); start++) {
        size_t rows = 0;
        for (int64_t at = start; at < count; at += width)
            memcpy(column + rows++ * size, values + at * size, size);
        int64_t place =
            stored_column(file, (first + start) % width) * height + (first + start) / width;
        if (!write_at(descriptor, column, rows * size, file->data_offset + place * size))
            return false;
    }
    return true;
}

bool npy_write(const NpyFile *file, int64_t first, int64_t count, const void *values,
               Arena *scratch, Error *error) {
    size_t size = number_size(file->type);
    bool transposed = file->fortran_order && file->rank > 1 && count > 0;
    char *column = arena_alloc(scratch, transposed ? count : 0, size, error);
    void *swapped = arena_copy(scratch, values, file->big_endian ? count * size : 0, error);
    if (!column || !swapped)
        return false;
    if (file->big_endian) {
        numbers_swap_bytes(file->type, swapped, count);
        values = swapped;
    }
    int descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
    bool ok =
        descriptor >= 0 &&
        (transposed ? write_transposed(file, descriptor, first, count, values, column)
                    : write_at(descriptor, values, count * size, file->data_offset + first * size));
    return end_writing(descriptor, ok, file->path, error);
}

static bool write_member(const char *folder, const char *name, const char *text, const char *end,
                         Arena *scratch, Error *error) {
    const char *path = arena_printf(scratch, error, "%s/%s", folder, name);
    return path && file_create(path, (Blob){text, end - text}, error);
}

bool system_files_write(const char *folder, const int32_t *types, int atoms,
                        const char *const *names, int name_count, bool periodic, Arena *scratch,
                        Error *error) {
    size_t bytes = atoms * sizeof "-2147483648\n" + 1;
    for (int i = 0; names && i < name_count; i++)
        bytes += strlen(names[i]) + 1;
    char *text = arena_alloc(scratch, bytes, 1, error), *end = text;
    for (int atom = 0; text && atom < atoms; atom++)
        end += sprintf(end, "%d\n", types ? types[atom] : 0);
    if (!text || !write_member(folder, "type.raw", text, end, scratch, error))
        return false;
    end = text;
    for (int i = 0; names && i < name_count; i++)
        end = stpcpy(stpcpy(end, names[i]), "\n");
    return (!names || write_member(folder, "type_map.raw", text, end, scratch, error)) &&
           (periodic || write_member(folder, "nopbc", text, text, scratch, error));
}
