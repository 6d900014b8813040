#include "formats/hdf5/h5_arrays.h"

#include "base/util.h"
#include "formats/hdf5/h5_calls.h"

#include <stdio.h>
#include <string.h>

#define MAX_TEXT_BYTES (64 * MIB)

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

bool h5_read_rows(H5File *file, const char *path, int64_t first, int64_t rows, NumberType as,
                  void *out, Error *error) {
    H5_ENTER;
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    if (!h5_check(dataset, file, path, error))
        return false;
    hid_t space = H5Dget_space(dataset), type = h5_number_type(as);
    hsize_t start[H5S_MAX_RANK] = {first}, shape[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    if (rows >= 0 && rank > 0) {
        shape[0] = rows;
        H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, shape, NULL);
    }
    hid_t memory = H5Screate_simple(rank, shape, NULL);
    bool ok = h5_check(H5Dread(dataset, type, memory, space, H5P_DEFAULT, out), file, path, error);
    H5Sclose(memory);
    H5Tclose(type);
    H5Sclose(space);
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

typedef struct {
    Arena *arena;
    H5Member *members;
    int count;
    Error *error;
} Listing;

static herr_t add_member(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    Listing *listing = context;
    (void)link;
    H5Member member = {.name = arena_printf(listing->arena, listing->error, "%s", name)};
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info;
    if (H5Oget_info_by_name3(group, name, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return -1;
    memcpy(&member.identity[1], &info.token, sizeof info.token);
#else
    H5O_info_t info;
    if (H5Oget_info_by_name2(group, name, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return -1;
    member.identity[1] = info.addr;
#endif
    member.identity[0] = info.fileno;
    member.is_group = info.type == H5O_TYPE_GROUP;
    return !member.name ||
           !ARENA_PUSH(listing->arena, listing->members, listing->count, member, listing->error);
}

// A group's names lie in one block, of up to twice their size, which each look-up reads again
// unless the cache can hold it.
static void fit_cache(H5File *file, const Listing *listing) {
    size_t bytes = 0;
    for (int i = 0; i < listing->count; i++)
        bytes += 2 * ROUND_UP(strlen(listing->members[i].name) + 1, 8);
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (bytes < 16 * KIB || H5Fget_mdc_config(file->id, &cache) < 0)
        return;
    cache.set_initial_size = true;
    cache.max_size = CLAMP(bytes + 512 * KIB, cache.max_size, 128 * MIB); // HDF5 allows no more
    cache.initial_size = cache.min_size = cache.max_size;
    H5Fset_mdc_config(file->id, &cache);
}

bool h5_list(H5File *file, const char *path, Arena *arena, H5Member **members, int *count,
             Error *error) {
    H5_ENTER;
    Listing listing = {.arena = arena, .error = error};
    herr_t status = H5Literate_by_name(file->id, path, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member,
                                       &listing, H5P_DEFAULT);
    *members = listing.members;
    *count = listing.count;
    if (!h5_check(status, file, path, error) || status != 0)
        return false;
    fit_cache(file, &listing);
    return true;
}
