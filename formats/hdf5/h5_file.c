#include "formats/hdf5/h5_file.h"

#include "base/util.h"
#include "formats/hdf5/h5_calls.h"
#include "formats/hdf5/zstd_filter.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// HDF5 prints its errors unless each thread tells it not to.
int h5_enter(void) {
    pthread_mutex_lock(&lock);
    H5dont_atexit(); // its exit handler crashes on a file that failed to close
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    errno = 0;
    return 0;
}

void h5_leave(const int *unused) {
    (void)unused;
    H5Eclear2(H5E_DEFAULT); // a thread that ends would leak its last error
    pthread_mutex_unlock(&lock);
}

int h5_pause(void) {
    pthread_mutex_unlock(&lock);
    return 0;
}

void h5_resume(const int *unused) {
    (void)unused;
    pthread_mutex_lock(&lock);
    errno = 0;
}

// The innermost entry of HDF5's error stack.
typedef struct {
    Error text;
    hid_t minor_code;
} Cause;

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *context) {
    Cause *cause = context;
    if (depth == 0) {
        error_set(&cause->text, "%s", entry->desc);
        cause->minor_code = entry->min_num;
    }
    return 0;
}

// Describes the call that has just failed. Returns HDF5's minor error code, unless the system is
// at fault.
static hid_t describe_failure(const H5File *file, const char *object, Error *error) {
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO || errno == EACCES) {
        error_set(error, "%s: %m", file->name);
        return H5I_INVALID_HID;
    }
    Cause cause = {.text.message = "unknown error", .minor_code = H5I_INVALID_HID};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
    error_set(error, "%s: cannot access %s: %.300s", file->name, object, cause.text.message);
    return cause.minor_code;
}

bool h5_check(int64_t status, const H5File *file, const char *object, Error *error) {
    if (status < 0)
        describe_failure(file, object, error);
    return status >= 0;
}

static hid_t access_properties(void) {
    // By default, HDF5 keeps up to 37 MiB of what it has freed.
    enum { KEPT = 1 << 20 };
    H5set_free_list_limits(KEPT, KEPT, KEPT, KEPT, KEPT, KEPT);
    hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(properties, false, true); // packs never change once they have their name
    // The cache counts sizes on disk; in memory its entries are many times larger.
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(properties, &cache);
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = cache.max_size = 128 * KIB;
    cache.incr_mode = H5C_incr__off;
    cache.flash_incr_mode = H5C_flash_incr__off;
    cache.decr_mode = H5C_decr__off;
    H5Pset_mdc_config(properties, &cache);
    return properties;
}

// Without time stamps, the same input gives the same bytes.
static hid_t timeless(hid_t property_class) {
    hid_t properties = H5Pcreate(property_class);
    H5Pset_obj_track_times(properties, false);
    return properties;
}

bool h5_create(H5File *file, const char *path, const char *name, Error *error) {
    H5_ENTER;
    *file = (H5File){.name = name};
    H5Zregister(&ZSTD_FILTER);
    hid_t creation = timeless(H5P_FILE_CREATE);
    hid_t access = access_properties();
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110); // metadata has checksums
    hid_t id = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    bool ok = h5_check(id, file, "the file", error);
    H5Pclose(creation);
    H5Pclose(access);
    file->id = ok ? id : 0;
    return ok;
}

// HDF5's constants start the library, so none may be named before H5_ENTER.
static bool open_file(H5File *file, const char *path, const char *name, bool to_change,
                      Error *error) {
    H5_ENTER;
    *file = (H5File){.name = name};
    H5Zregister(&ZSTD_FILTER);
    hid_t access = access_properties();
    hid_t id = H5Fopen(path, to_change ? H5F_ACC_RDWR : H5F_ACC_RDONLY, access);
    const bool ok = id >= 0;
    const hid_t cause = ok ? H5I_INVALID_HID : describe_failure(file, "the file", error);
    H5Pclose(access);
    if (cause == H5E_NOTHDF5)
        return FAIL(error, "%s: expected a pack or a folder of systems; this is not an HDF5 file",
                    path);
    file->id = ok ? id : 0;
    return ok;
}

bool h5_open(H5File *file, const char *path, Error *error) {
    return open_file(file, path, path, false, error);
}

bool h5_open_to_change(H5File *file, const char *path, const char *name, Error *error) {
    return open_file(file, path, name, true, error);
}

bool h5_close(H5File *file, Error *error) {
    hid_t id = file->id;
    file->id = 0;
    if (!id)
        return true;
    H5_ENTER;
    bool ok = h5_check(H5Fclose(id), file, "the file", error);
    budget_refund(file->budget, file->charged);
    file->charged = 0;
    return ok;
}

size_t h5_size(H5File *file) {
    H5_ENTER;
    hsize_t size = 0;
    H5Fget_filesize(file->id, &size);
    return size;
}

bool h5_make_group(H5File *file, const char *path, Error *error) {
    H5_ENTER;
    hid_t creation = timeless(H5P_GROUP_CREATE);
    hid_t group = H5Gcreate2(file->id, path, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool ok = h5_check(group, file, path, error) && h5_check(H5Gclose(group), file, path, error);
    H5Pclose(creation);
    return ok;
}

hid_t h5_number_type(NumberType number) {
    if (number == NUMBER_BOOL) {
        hid_t type = H5Tenum_create(H5T_STD_I8LE);
        H5Tenum_insert(type, "FALSE", &(int8_t){0});
        H5Tenum_insert(type, "TRUE", &(int8_t){1});
        return type;
    }
    const hid_t types[NUMBER_TYPE_COUNT] = {
        [NUMBER_F16] = H5T_IEEE_F32LE, [NUMBER_F32] = H5T_IEEE_F32LE, [NUMBER_F64] = H5T_IEEE_F64LE,
        [NUMBER_I8] = H5T_STD_I8LE,    [NUMBER_I16] = H5T_STD_I16LE,  [NUMBER_I32] = H5T_STD_I32LE,
        [NUMBER_I64] = H5T_STD_I64LE,  [NUMBER_U8] = H5T_STD_U8LE,    [NUMBER_U16] = H5T_STD_U16LE,
        [NUMBER_U32] = H5T_STD_U32LE,  [NUMBER_U64] = H5T_STD_U64LE};
    hid_t type = H5Tcopy(types[number]);
    if (number == NUMBER_F16) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    return type;
}

typedef struct {
    hid_t type, creation; // write_dataset closes both
    int rank;
    hsize_t shape[2];
    Blob data;
    bool is_chunk;
} Dataset;

static bool write_dataset(H5File *file, const char *path, const Dataset *spec, Error *error) {
    static const hsize_t ORIGIN[2] = {0, 0};
    hid_t space = H5Screate_simple(spec->rank, spec->shape, NULL);
    hid_t dataset =
        H5Dcreate2(file->id, path, spec->type, space, H5P_DEFAULT, spec->creation, H5P_DEFAULT);
    bool ok = h5_check(dataset, file, path, error);
    if (ok) {
        herr_t status =
            spec->is_chunk
                ? H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, ORIGIN, spec->data.size, spec->data.data)
                : H5Dwrite(dataset, spec->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, spec->data.data);
        ok = h5_check(status, file, path, error);
        status = H5Dclose(dataset);
        ok = ok && h5_check(status, file, path, error);
    }
    H5Sclose(space);
    H5Tclose(spec->type);
    H5Pclose(spec->creation);
    return ok;
}

bool h5_write_chunk(H5File *file, const char *path, NumberType type, int64_t rows, int64_t width,
                    Compression compression, Blob stored, Error *error) {
    H5_ENTER;
    Dataset spec = {.type = h5_number_type(type),
                    .creation = timeless(H5P_DATASET_CREATE),
                    .rank = width ? 2 : 1,
                    .shape = {rows, width},
                    .data = stored,
                    .is_chunk = true};
    H5Pset_chunk(spec.creation, spec.rank, spec.shape);
    if (compression != COMPRESSION_NONE)
        H5Pset_shuffle(spec.creation);
    if (compression == COMPRESSION_ZSTD)
        H5Pset_filter(spec.creation, ZSTD_FILTER_ID, H5Z_FLAG_MANDATORY, 1,
                      &(unsigned){ZSTD_LEVEL});
    if (compression == COMPRESSION_GZIP)
        H5Pset_deflate(spec.creation, GZIP_LEVEL);
    return write_dataset(file, path, &spec, error);
}

bool h5_reserve_bytes(H5File *file, const char *path, size_t size, Error *error) {
    H5_ENTER;
    hid_t space = H5Screate_simple(1, &(hsize_t){size}, NULL),
          creation = timeless(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &(hsize_t){size});
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER); // to fill it, HDF5 would hold it in memory
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    hid_t dataset =
        H5Dcreate2(file->id, path, H5T_STD_U8LE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool ok =
        h5_check(dataset, file, path, error) && h5_check(H5Dclose(dataset), file, path, error);
    H5Pclose(creation);
    H5Sclose(space);
    return ok;
}

bool h5_write_bytes(H5File *file, const char *path, size_t offset, Blob bytes, Error *error) {
    H5_ENTER;
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    if (!h5_check(dataset, file, path, error))
        return false;
    hsize_t start = offset, count = bytes.size;
    hid_t space = H5Dget_space(dataset), memory = H5Screate_simple(1, &count, NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &count, NULL);
    bool ok = h5_check(H5Dwrite(dataset, H5T_STD_U8LE, memory, space, H5P_DEFAULT, bytes.data),
                       file, path, error);
    herr_t status = H5Dclose(dataset);
    ok = ok && h5_check(status, file, path, error);
    H5Sclose(memory);
    H5Sclose(space);
    return ok;
}

bool h5_write_texts(H5File *file, const char *path, const char *texts, int count, size_t size,
                    Error *error) {
    H5_ENTER;
    Dataset spec = {.type = H5Tcopy(H5T_C_S1),
                    .creation = timeless(H5P_DATASET_CREATE),
                    .rank = 1,
                    .shape = {count},
                    .data = {texts, 0},
                    .is_chunk = false};
    H5Tset_size(spec.type, size);
    H5Tset_strpad(spec.type, H5T_STR_NULLPAD);
    return write_dataset(file, path, &spec, error);
}

bool h5_write_true(H5File *file, const char *path, Error *error) {
    H5_ENTER;
    Dataset spec = {.type = h5_number_type(NUMBER_BOOL),
                    .creation = timeless(H5P_DATASET_CREATE),
                    .rank = 0,
                    .shape = {0},
                    .data = {"\1", 0},
                    .is_chunk = false};
    return write_dataset(file, path, &spec, error);
}

static bool read_open_chunk(H5File *file, hid_t dataset, const char *path, size_t limit,
                            Arena *arena, Blob *stored, Error *error) {
    static const hsize_t ORIGIN[H5S_MAX_RANK] = {0};
    hsize_t size = 0;
    uint32_t skipped_filters = 0;
    if (!h5_check(H5Dget_chunk_storage_size(dataset, ORIGIN, &size), file, path, error))
        return false;
    if (size == 0 || size > limit)
        return FAIL(error, "%s: %s is damaged: it has the wrong size", file->name, path);
    void *data = NULL;
    {
        H5_PAUSE;
        data = arena_alloc(arena, size, 1, error);
    }
    *stored = (Blob){data, size};
    if (!data)
        return false;
#if H5_VERSION_GE(2, 0, 0)
    herr_t status =
        H5Dread_chunk2(dataset, H5P_DEFAULT, ORIGIN, &skipped_filters, data, &(size_t){size});
#else
    herr_t status = H5Dread_chunk(dataset, H5P_DEFAULT, ORIGIN, &skipped_filters, data);
#endif
    return h5_check(status, file, path, error);
}

bool h5_read_chunk(H5File *file, const char *path, size_t limit, Arena *arena, Blob *stored,
                   Error *error) {
    H5_ENTER;
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    if (!h5_check(dataset, file, path, error))
        return false;
    bool ok = read_open_chunk(file, dataset, path, limit, arena, stored, error);
    H5Dclose(dataset);
    return ok;
}

bool h5_write_number(H5File *file, const char *path, const char *name, uint64_t value,
                     Error *error) {
    H5_ENTER;
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate_by_name(file->id, path, name, H5T_STD_U64LE, space, H5P_DEFAULT,
                                        H5P_DEFAULT, H5P_DEFAULT);
    bool ok = h5_check(attribute, file, name, error) &&
              h5_check(H5Awrite(attribute, H5T_NATIVE_UINT64, &value), file, name, error);
    H5Aclose(attribute);
    H5Sclose(space);
    return ok;
}

bool h5_read_number(H5File *file, const char *path, const char *name, uint64_t *value,
                    Error *error) {
    H5_ENTER;
    hid_t attribute = H5Aopen_by_name(file->id, path, name, H5P_DEFAULT, H5P_DEFAULT);
    if (!h5_check(attribute, file, name, error))
        return false;
    hid_t space = H5Aget_space(attribute);
    bool ok = H5Sget_simple_extent_npoints(space) == 1 ||
              FAIL(error, "%s: damaged: %s is not one number", file->name, name);
    ok = ok && h5_check(H5Aread(attribute, H5T_NATIVE_UINT64, value), file, name, error);
    H5Sclose(space);
    H5Aclose(attribute);
    return ok;
}

bool h5_exists(H5File *file, const char *path, bool *exists, Error *error) {
    H5_ENTER;
    htri_t status = H5Lexists(file->id, path, H5P_DEFAULT);
    *exists = status > 0;
    return h5_check(status, file, path, error);
}
