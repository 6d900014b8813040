#include "formats/hdf5/h5_arrays.h"

#include "base/util.h"
#include "formats/hdf5/h5_calls.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_TEXT_BYTES (64 * MIB)
#define SMALL_CHUNK_BYTES (256 * KIB) // HDF5's memory for these is among the libraries' allowance
// The cache counts sizes on disk. In memory, an entry takes about ENTRY_BYTES.
enum { ENTRY_CACHE_BYTES = 512 << 10, CACHE_ENTRIES = 4096, ENTRY_BYTES = 3 << 10 };
enum { CHUNKS_PER_READ = 128 }; // HDF5 takes several KiB for each chunk that a read touches

static bool find_number_type(hid_t type, NumberType *number) {
    H5T_class_t kind = H5Tget_class(type);
    char code[32];
    snprintf(code, sizeof code, "%c%zu",
             kind == H5T_FLOAT                   ? 'f'
             : kind == H5T_ENUM                  ? 'b'
             : kind != H5T_INTEGER               ? '?'
             : H5Tget_sign(type) == H5T_SGN_NONE ? 'u'
                                                 : 'i',
             H5Tget_size(type));
    return number_from_code(code, number);
}

bool h5_describe(H5File *file, const char *path, H5Array *array, Error *error) {
    H5_ENTER;
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    if (!h5_check(dataset, file, path, error))
        return false;
    hid_t space = H5Dget_space(dataset), type = H5Dget_type(dataset);
    hsize_t shape[H5S_MAX_RANK];
    *array = (H5Array){.rank = H5Sget_simple_extent_dims(space, shape, NULL)};
    array->numeric = find_number_type(type, &array->type);
    double count = H5Sget_simple_extent_type(space) != H5S_NULL;
    bool ok = array->rank >= 0 && array->rank <= H5_MAX_RANK;
    for (int axis = 0; ok && axis < array->rank; axis++) {
        array->shape[axis] = (int64_t)shape[axis];
        count *= (double)shape[axis];
        ok = shape[axis] < (hsize_t)1 << 50 && count < 0x1p50;
    }
    array->count = ok ? (int64_t)count : 0;
    H5Tclose(type);
    H5Sclose(space);
    H5Dclose(dataset);
    return ok || FAIL(error, "%s: %s has too many axes or values", file->name, path);
}

// How many rows to read at a time, and what HDF5 takes to unpack a chunk.
static hsize_t plan_reads(hid_t dataset, int rank, const hsize_t *shape, size_t *chunk_bytes) {
    *chunk_bytes = 0;
    double values = 1, across = 1;
    for (int axis = 0; axis < rank; axis++)
        values *= (double)shape[axis];
    if (H5Dget_offset(dataset) != HADDR_UNDEF || values == 0)
        return MAX(shape[0], 1);
    hid_t creation = H5Dget_create_plist(dataset), type = H5Dget_type(dataset);
    hsize_t chunk[H5S_MAX_RANK], rows = shape[0];
    if (rank > 0 && H5Pget_layout(creation) == H5D_CHUNKED &&
        H5Pget_chunk(creation, rank, chunk) == rank) {
        double bytes = (double)H5Tget_size(type);
        for (int axis = 0; axis < rank; axis++) {
            bytes *= (double)chunk[axis];
            across *= axis ? ceil((double)shape[axis] / (double)chunk[axis]) : 1;
        }
        rows = chunk[0] * (hsize_t)fmax(CHUNKS_PER_READ / across, 1);
        // As stored, inflated into a buffer that doubles, and unshuffled.
        if (bytes > SMALL_CHUNK_BYTES && H5Pget_nfilters(creation) > 0)
            *chunk_bytes = (size_t)fmin(3 * bytes, 0x1p50);
    }
    H5Tclose(type);
    H5Pclose(creation);
    return MAX(rows, 1);
}

static bool read_rows(H5File *file, const char *path, hid_t dataset, int64_t first, int64_t rows,
                      NumberType as, char *out, Error *error) {
    hid_t space = H5Dget_space(dataset), type = h5_number_type(as);
    hsize_t start[H5S_MAX_RANK] = {rows < 0 ? 0 : first}, shape[H5S_MAX_RANK] = {1};
    const int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    size_t chunk_bytes = 0, row_bytes = number_size(as);
    for (int axis = 1; axis < rank; axis++)
        row_bytes *= shape[axis];
    const hsize_t step = plan_reads(dataset, rank, shape, &chunk_bytes);
    const hsize_t end = start[0] + (rows >= 0 && rank > 0 ? (hsize_t)rows : shape[0]);
    const bool charged = budget_charge(file->budget, chunk_bytes, error);
    bool ok = charged || FAIL_IN(error, "%s: a chunk of %s", file->name, path);
    for (; ok && start[0] < end; start[0] += shape[0], out += shape[0] * row_bytes) {
        shape[0] = MIN(step - start[0] % step, end - start[0]);
        if (rank > 0)
            H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, shape, NULL);
        hid_t memory = H5Screate_simple(rank, shape, NULL);
        ok = h5_check(H5Dread(dataset, type, memory, space, H5P_DEFAULT, out), file, path, error);
        H5Sclose(memory);
    }
    budget_refund(file->budget, charged ? chunk_bytes : 0);
    H5Tclose(type);
    H5Sclose(space);
    return ok;
}

bool h5_read_rows(H5File *file, const char *path, int64_t first, int64_t rows, NumberType as,
                  void *out, Error *error) {
    H5_ENTER;
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    if (!h5_check(dataset, file, path, error))
        return false;
    bool ok = read_rows(file, path, dataset, first, rows, as, out, error);
    H5Dclose(dataset);
    return ok;
}

bool h5_rewrite(H5File *file, const char *path, const double *values, Error *error) {
    H5_ENTER;
    H5L_info_t link;
    if (strchr(path + 1, '/') || H5Lget_info(file->id, path, &link, H5P_DEFAULT) < 0 ||
        link.type != H5L_TYPE_HARD)
        return FAIL(error, "%s: %s is not a dataset at its root", file->name, path);
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    if (!h5_check(dataset, file, path, error))
        return false;
    hid_t creation = H5Dget_create_plist(dataset);
    bool ok = (H5Pget_external_count(creation) == 0 && H5Pget_layout(creation) != H5D_VIRTUAL) ||
              FAIL(error, "%s: %s lies in another file", file->name, path);
    ok = ok && h5_check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values),
                        file, path, error);
    H5Pclose(creation);
    H5Dclose(dataset);
    return ok;
}

// Reads the strings of a dataset or an attribute, whether their length is fixed or not.
static bool read_strings(H5File *file, const char *name, hid_t object, bool is_attribute, int limit,
                         Arena *arena, const char ***texts, int *count, Error *error) {
    hid_t type = is_attribute ? H5Aget_type(object) : H5Dget_type(object);
    hid_t space = is_attribute ? H5Aget_space(object) : H5Dget_space(object);
    hssize_t points = H5Sget_simple_extent_npoints(space);
    bool variable = H5Tis_variable_str(type) > 0;
    size_t size = variable ? sizeof(char *) : H5Tget_size(type);
    bool ok = (H5Tget_class(type) == H5T_STRING && points >= 0 && points <= limit &&
               size * points <= MAX_TEXT_BYTES) ||
              FAIL(error, "%s: %s: expected up to %d strings", file->name, name, limit);
    char *raw = NULL;
    {
        H5_PAUSE;
        raw = ok ? arena_zeroed(arena, points, size, error) : NULL;
        *texts = raw ? ARENA_ARRAY(arena, const char *, points, error) : NULL;
    }
    ok =
        *texts && h5_check(is_attribute ? H5Aread(object, type, raw)
                                        : H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, raw),
                           file, name, error);
    *count = ok ? (int)points : 0;
    for (int i = 0; i < *count; i++) {
        char *text = variable ? ((char **)raw)[i] : raw + i * size;
        int length = text ? (int)strnlen(text, variable ? MAX_TEXT_BYTES : size) : 0;
        if (ok) {
            H5_PAUSE;
            ok = ((*texts)[i] = arena_printf(arena, error, "%.*s", length, text ? text : ""));
        }
        if (variable)
            H5free_memory(text);
    }
    H5Sclose(space);
    H5Tclose(type);
    return ok;
}

bool h5_read_note(H5File *file, const char *name, Arena *arena, const char **text, Error *error) {
    H5_ENTER;
    *text = NULL;
    if (H5Aexists(file->id, name) <= 0)
        return true;
    hid_t attribute = H5Aopen(file->id, name, H5P_DEFAULT);
    const char **texts = NULL;
    int count = 0;
    bool ok = h5_check(attribute, file, name, error) &&
              read_strings(file, name, attribute, true, 1, arena, &texts, &count, error);
    H5Aclose(attribute);
    *text = ok && count ? texts[0] : NULL;
    return ok;
}

bool h5_read_texts(H5File *file, const char *path, int limit, Arena *arena, const char ***texts,
                   int *count, Error *error) {
    H5_ENTER;
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    bool ok = h5_check(dataset, file, path, error) &&
              read_strings(file, path, dataset, false, limit, arena, texts, count, error);
    H5Dclose(dataset);
    return ok;
}

// False if the object cannot be read.
static bool describe_object(hid_t group, const char *name, bool *is_group, H5Identity *identity) {
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info;
    if (H5Oget_info_by_name3(group, name, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return false;
    memcpy(&identity->address, &info.token, sizeof identity->address);
#else
    H5O_info_t info;
    if (H5Oget_info_by_name2(group, name, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return false;
    identity->address = info.addr;
#endif
    identity->file = info.fileno;
    *is_group = info.type == H5O_TYPE_GROUP;
    return true;
}

typedef struct {
    H5VisitMember *visit;
    void *context;
    Error *error;
} Visiting;

static herr_t visit_member(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    Visiting *visiting = context;
    (void)link;
    bool is_group = false;
    if (!describe_object(group, name, &is_group, &(H5Identity){0}))
        return -1;
    return !visiting->visit(visiting->context, name, is_group, visiting->error);
}

static void set_cache_size(H5File *file, size_t bytes) {
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Fget_mdc_config(file->id, &cache) < 0)
        return;
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = cache.max_size =
        MIN(bytes, 128 * MIB); // HDF5 allows no more
    H5Fset_mdc_config(file->id, &cache);
}

static size_t name_block_bytes(hid_t group) {
#if H5_VERSION_GE(1, 12, 0)
    H5O_native_info_t info;
    herr_t status = H5Oget_native_info(group, &info, H5O_NATIVE_INFO_META_SIZE);
#else
    H5O_info_t info;
    herr_t status = H5Oget_info2(group, &info, H5O_INFO_META_SIZE);
#endif
    return status < 0 ? 0 : info.meta_size.obj.heap_size;
}

// In a group of the older kind, which h5py writes, the names lie in one block. Each look-up reads
// it again unless the cache can hold it. HDF5 reads it into one buffer and copies it to another.
static bool fit_cache(H5File *file, hid_t group, const H5G_info_t *info, Error *error) {
    enum { FEW_LINKS = 64 };
    if (info->storage_type != H5G_STORAGE_TYPE_SYMBOL_TABLE || info->nlinks <= FEW_LINKS)
        return true;
    const size_t block = name_block_bytes(group), held = 2 * block + CACHE_ENTRIES * ENTRY_BYTES;
    if (block < 16 * KIB || held <= file->charged)
        return true;
    if (!budget_charge(file->budget, held - file->charged, error))
        return FAIL_IN(error, "%s: the names in one of its groups", file->name);
    file->charged = held;
    set_cache_size(file, block + ENTRY_CACHE_BYTES);
    return true;
}

// Once a block of names is out of use, small entries fill its place. A smaller cache drops them.
static hid_t open_group(H5File *file, const char *path) {
    size_t size = 0;
    int entries = 0;
    if (file->charged && H5Fget_mdc_size(file->id, &size, NULL, NULL, &entries) >= 0 &&
        entries > CACHE_ENTRIES) {
        set_cache_size(file, ENTRY_CACHE_BYTES);
        describe_object(file->id, "/", &(bool){false}, &(H5Identity){0});
        set_cache_size(file, size);
    }
    return H5Gopen2(file->id, path, H5P_DEFAULT);
}

bool h5_visit(H5File *file, const char *path, H5VisitMember *visit, void *context,
              H5Identity *identity, Error *error) {
    H5_ENTER;
    hid_t group = open_group(file, path);
    if (!h5_check(group, file, path, error))
        return false;
    H5G_info_t info;
    bool ok = h5_check(describe_object(group, ".", &(bool){false}, identity) ? 0 : -1, file, path,
                       error) &&
              h5_check(H5Gget_info(group, &info), file, path, error) &&
              fit_cache(file, group, &info, error);
    if (ok) {
        // In any other order, HDF5 would first make a table of all links.
        herr_t status = H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit_member,
                                   &(Visiting){.visit = visit, .context = context, .error = error});
        ok = h5_check(status, file, path, error) && status == 0;
    }
    H5Gclose(group);
    return ok;
}
