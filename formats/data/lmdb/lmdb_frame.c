#include "formats/data/lmdb/lmdb_frame.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/arrays/types.h"

#include <inttypes.h>
#include <msgpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_KEY_WIDTH = 100, MAX_FRAME_KEYS = 4 * MAX_ARRAYS };

// Writers differ in whether texts are strings or bytes. NULL data for anything else.
static Blob bytes_of(const msgpack_object *object) {
    if (object && object->type == MSGPACK_OBJECT_STR)
        return (Blob){object->via.str.size ? object->via.str.ptr : "", object->via.str.size};
    if (object && object->type == MSGPACK_OBJECT_BIN)
        return (Blob){object->via.bin.size ? object->via.bin.ptr : "", object->via.bin.size};
    return (Blob){0};
}

static bool says(const msgpack_object *object, const char *text) {
    Blob bytes = bytes_of(object);
    return bytes.data && bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

// Empty for what is no text. NULL on failure.
static char *copy_text(const msgpack_object *object, Arena *arena, Error *error) {
    Blob bytes = bytes_of(object);
    return arena_printf(arena, error, "%.*s", (int)MIN(bytes.size, KIB),
                        bytes.data ? (const char *)bytes.data : "");
}

static const msgpack_object *member(const msgpack_object *map, const char *key) {
    for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++)
        if (says(&map->via.map.ptr[i].key, key))
            return &map->via.map.ptr[i].val;
    return NULL;
}

// If a map or list starts here, moves past its head and returns its length; else -1. The metadata
// has lists with an item for each frame, which the library could only unpack whole.
static int64_t take_head(Blob value, size_t *offset, bool is_map) {
    const unsigned char *at = (const unsigned char *)value.data + *offset;
    size_t left = value.size - *offset;
    if (left && *at >> 4 == (is_map ? 8 : 9))
        return ++*offset, *at & 15;
    size_t bytes = left && *at >> 1 == (is_map ? 0xde : 0xdc) >> 1 ? 2 << (*at & 1) : 0;
    if (!bytes || bytes >= left)
        return -1;
    int64_t length = 0;
    for (size_t i = 1; i <= bytes; i++)
        length = length << 8 | at[i];
    *offset += 1 + bytes;
    return length;
}

// The library allocates what a length asks for, so first see that the items are there.
static bool unpack(Blob value, size_t *offset, msgpack_unpacked *unpacked, Error *error) {
    size_t end = *offset;
    bool ok = true;
    for (int64_t left = 1; ok && left > 0; left--) {
        int64_t items = 2 * take_head(value, &end, true);
        items = items < 0 ? take_head(value, &end, false) : items;
        left += MAX(items, 0);
        ok = items >= 0 ? (size_t)left - 1 <= value.size - end
                        : msgpack_unpack_next(unpacked, value.data, value.size, &end) ==
                              MSGPACK_UNPACK_SUCCESS;
    }
    return (ok && msgpack_unpack_next(unpacked, value.data, value.size, offset) ==
                      MSGPACK_UNPACK_SUCCESS) ||
           FAIL(error, "damaged: not MessagePack");
}

static bool check_end(Blob value, size_t offset, Error *error) {
    return offset == value.size || FAIL(error, "damaged: bytes follow its MessagePack map");
}

static bool add_type_name(const msgpack_object *item, Arena *arena, LmdbInfo *info, Error *error) {
    const char *name = copy_text(item, arena, error);
    if (info->type_count == MAX_TYPES)
        return FAIL(error, "type_map has more than %d names", MAX_TYPES);
    return name && check_type_name(name, error) &&
           ARENA_PUSH(arena, info->type_names, info->type_count, name, error);
}

static bool read_key_format(const msgpack_object *item, Arena *arena, LmdbInfo *info,
                            Error *error) {
    char *format = copy_text(item, arena, error), *end = NULL;
    if (!format)
        return false;
    unsigned long width = strtoul(format, &end, 10);
    info->key_width = (int)width;
    info->zero_padded = *format == '0';
    return (width <= MAX_KEY_WIDTH && strcmp(end, "d") == 0) ||
           FAIL(error, "frame_idx_fmt: expected a format such as 012d, found '%s'", format);
}

static bool read_setting(Blob value, size_t *offset, msgpack_unpacked *unpacked, Arena *arena,
                         LmdbInfo *info, Error *error) {
    if (!unpack(value, offset, unpacked, error))
        return false;
    const msgpack_object key = unpacked->data, *item = &unpacked->data; // texts point into `value`
    int64_t length = take_head(value, offset, false);
    for (int64_t i = 0; i < length; i++)
        if (!unpack(value, offset, unpacked, error) ||
            (says(&key, "type_map") && !add_type_name(item, arena, info, error)))
            return false;
    if (length >= 0)
        return true;
    if (!unpack(value, offset, unpacked, error))
        return false;
    if (says(&key, "nframes") && item->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        info->frames = (int64_t)MIN(item->via.u64, INT64_MAX);
    return !says(&key, "frame_idx_fmt") || read_key_format(item, arena, info, error);
}

bool lmdb_info_decode(Blob value, Arena *arena, LmdbInfo *info, Error *error) {
    info->key_width = 12;
    info->zero_padded = true;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t offset = 0;
    bool ok = true;
    for (int64_t left = take_head(value, &offset, true); ok && left > 0; left--)
        ok = read_setting(value, &offset, &unpacked, arena, info, error);
    msgpack_unpacked_destroy(&unpacked);
    return ok && (info->frames || FAIL(error, "expected nframes above 0")) &&
           check_end(value, offset, error) &&
           (info->type_names ||
            source_given_names(info->options, arena, &info->type_names, &info->type_count, error));
}

// NumPy's name, such as "float64", or its code, such as ">f8".
static bool parse_dtype(const char *text, NumberType *type) {
    char code[32];
    const char *bits = text + strcspn(text, "0123456789");
    snprintf(code, sizeof code, "%c%lu", *text, strtoul(bits, NULL, 10) / 8);
    if (strncmp(text, "float", 5) == 0 || strncmp(text, "int", 3) == 0 ||
        strncmp(text, "uint", 4) == 0)
        return number_from_code(code, type);
    return number_from_code(strcmp(text, "bool") == 0 ? "b1" : text + strspn(text, "<>|="), type);
}

static bool read_scalar(const msgpack_object *object, double *number) {
    switch (object->type) {
    case MSGPACK_OBJECT_BOOLEAN: *number = object->via.boolean; return true;
    case MSGPACK_OBJECT_POSITIVE_INTEGER: *number = (double)object->via.u64; return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: *number = (double)object->via.i64; return true;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64: *number = object->via.f64; return true;
    default: return false;
    }
}

// Leaves `data` NULL if the value is neither a number nor an array of them.
static bool read_array(const msgpack_object *object, Arena *arena, Array *array, Error *error) {
    double number = 0;
    if (read_scalar(object, &number)) {
        *array = (Array){.name = array->name,
                         .type = NUMBER_F64,
                         .width = 1,
                         .data = arena_copy(arena, &number, sizeof number, error)};
        return array->data != NULL;
    }
    Blob data = bytes_of(member(object, "data"));
    const char *dtype = copy_text(member(object, "type"), arena, error);
    if (!dtype || !data.data || !parse_dtype(dtype, &array->type))
        return dtype != NULL;
    array->width = (int64_t)(data.size / number_size(array->type));
    array->data = data.data;
    if (*dtype == '>')
        numbers_swap_bytes(array->type, (void *)data.data, array->width);
    return array_row_bytes(array) == data.size ||
           FAIL(error, "%s: %zu bytes are not a whole number of %s", array->name, data.size, dtype);
}

// The name that DeePMD-kit gives a key, where "" is one that says nothing new. NULL on failure.
static const char *name_array(const char *key, Arena *arena, Error *error) {
    static const char *const REDUNDANT[] = {"atom_numbs", "atom_names", "orig", TYPES_ARRAY};
    const char *name = array_name_of_lmdb_key(key);
    if (name)
        return name;
    if (strcmp(key, "atom_types") == 0)
        return "atype";
    for (int i = 0; i < COUNT_OF(REDUNDANT); i++)
        if (strcmp(key, REDUNDANT[i]) == 0)
            return "";
    return strncmp(key, "atomic_", 7) == 0 ? arena_printf(arena, error, "atom_%s", key + 7) : key;
}

// One flag for each side, or for all, in an array or a list.
static bool read_pbc(const msgpack_object *object, const Array *array, DecodedFrame *frame,
                     Error *error) {
    bool is_list = object->type == MSGPACK_OBJECT_ARRAY;
    int64_t count = is_list ? object->via.array.size : array->data ? array->width : 0;
    for (int side = 0; side < 3; side++) {
        double flag = 0;
        if ((count != 1 && count != 3) ||
            (is_list && !read_scalar(&object->via.array.ptr[side % count], &flag)))
            return FAIL(error, "pbc: expected three flags");
        if (!is_list)
            numbers_to_double(array->type, array->data, side % count, 1, &flag);
        frame->open[side] = flag == 0;
    }
    return true;
}

static bool add_entry(const LmdbInfo *info, const msgpack_object_kv *entry, FoundSystems *found,
                      DecodedFrame *frame, Error *error) {
    Arena *arena = &found->arena;
    const char *key = copy_text(&entry->key, arena, error);
    Array array = {.name = key ? name_array(key, arena, error) : NULL};
    if (!array.name || !read_array(&entry->val, arena, &array, error))
        return false;
    if (!*array.name || entry->val.type == MSGPACK_OBJECT_NIL || (array.data && !array.width))
        return true;
    if (strcmp(array.name, "pbc") == 0)
        return read_pbc(&entry->val, &array, frame, error);
    if (array.data && frame_array_name_is_usable(array.name))
        return ARENA_PUSH(arena, frame->arrays, frame->array_count, array, error);
    if (array_is_checked(array.name))
        return FAIL(error, "%s: expected an array of real numbers", key);
    return info->options->arrays ||
           found_add_note(found, NOTE_UNSTORED, error,
                          "%s: '%.100s' is not an array of numbers with a plain name", info->path,
                          key);
}

static void remove_array(DecodedFrame *frame, Array *array) {
    if (array)
        *array = frame->arrays[--frame->array_count];
}

static bool is_zero(const Array *array) {
    double value = 0;
    for (int64_t i = 0; value == 0 && i < array->width; i++)
        numbers_to_double(array->type, array->data, i, 1, &value);
    return value == 0;
}

// A find_NAME of 0 says that NAME holds only a filler.
static bool apply_flags(DecodedFrame *frame, Arena *arena, Error *error) {
    for (int i = 0; i < frame->array_count; i++) {
        Array flag = frame->arrays[i];
        if (strncmp(flag.name, "find_", 5) != 0)
            continue;
        const char *name = name_array(flag.name + 5, arena, error);
        if (!name)
            return false;
        remove_array(frame, &frame->arrays[i]);
        if (is_zero(&flag))
            remove_array(frame, frame_array(frame, name));
        i = -1;
    }
    return true;
}

// The database's names are often the whole periodic table; a frame keeps those that it uses.
static bool keep_used_names(const LmdbInfo *info, DecodedFrame *frame, Arena *arena, Error *error) {
    Span span = {.atoms = frame->atoms,
                 .type_count = info->type_count,
                 .types = frame->types,
                 .same_types = true};
    if (!span_find_present(&span, arena, error))
        return false;
    if (!span.present_count)
        return FAIL(error, "it has only padding atoms");
    int32_t numbers[MAX_TYPES] = {0};
    frame->type_count = span.present_count;
    frame->type_names = ARENA_ARRAY(arena, const char *, span.present_count, error);
    for (int i = 0; frame->type_names && i < span.present_count; i++) {
        frame->type_names[i] = info->type_names[span.present[i]];
        numbers[span.present[i]] = i;
    }
    for (int i = 0; i < frame->atoms; i++)
        frame->types[i] = frame->types[i] < 0 ? PADDING_TYPE : numbers[frame->types[i]];
    return frame->type_names != NULL;
}

static bool take_types(const LmdbInfo *info, DecodedFrame *frame, Arena *arena, Error *error) {
    Array *types = frame_array(frame, "atype");
    if (!types || types->width > MAX_ATOMS)
        return FAIL(error, "expected atom_types for 1 to %d atoms", MAX_ATOMS);
    frame->atoms = (int)types->width;
    frame->type_count = info->type_count;
    frame->types = ARENA_ARRAY(arena, int32_t, frame->atoms, error);
    if (!frame->types ||
        !array_to_types(types, frame->atoms, info->type_count, frame->types, &(int){0}, error))
        return false;
    remove_array(frame, types);
    return !info->type_names || keep_used_names(info, frame, arena, error);
}

static bool read_entries(const LmdbInfo *info, const msgpack_object *map, FoundSystems *found,
                         DecodedFrame *frame, Error *error) {
    if (map->type != MSGPACK_OBJECT_MAP || map->via.map.size > MAX_FRAME_KEYS)
        return FAIL(error, "expected a map of up to %d arrays", MAX_FRAME_KEYS);
    for (uint32_t i = 0; i < map->via.map.size; i++)
        if (!add_entry(info, &map->via.map.ptr[i], found, frame, error))
            return false;
    return true;
}

bool lmdb_frame_decode(const LmdbInfo *info, Blob value, FoundSystems *found, DecodedFrame *frame,
                       Error *error) {
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t offset = 0;
    bool ok = unpack(value, &offset, &unpacked, error) && check_end(value, offset, error) &&
              read_entries(info, &unpacked.data, found, frame, error);
    msgpack_unpacked_destroy(&unpacked);
    if (!ok || !apply_flags(frame, &found->arena, error) ||
        !take_types(info, frame, &found->arena, error))
        return false;
    const Array *box = frame_array(frame, "box");
    frame->periodic = box && !is_zero(box) && !(frame->open[0] && frame->open[1] && frame->open[2]);
    return frame_array(frame, "coord") || FAIL(error, "it has no coords");
}
