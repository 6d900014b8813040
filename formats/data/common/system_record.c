#include "formats/data/common/system_record.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define MAX_VALUES ((uint64_t)1 << 56)

static void put_set(RecordWriter *writer, const SystemSet *set) {
    put_list(writer, 3);
    put_path(writer, set->name);
    put_integer(writer, set->frames);
    put_list(writer, set->array_count);
    for (const SetArray *array = set->arrays; array < set->arrays + set->array_count; array++) {
        put_list(writer, 4);
        put_text(writer, array->name);
        put_text(writer, array->file.descr);
        put_bool(writer, array->file.fortran_order);
        put_list(writer, array->file.rank);
        for (int axis = 0; axis < array->file.rank; axis++)
            put_integer(writer, array->file.shape[axis]);
    }
}

bool system_record_encode(const System *system, Arena *arena, Blob *record, Error *error) {
    RecordWriter writer = {0};
    put_list(&writer, 8);
    put_integer(&writer, system->input);
    put_path(&writer, system->relative_path);
    put_bool(&writer, system->periodic);
    put_bool(&writer, system->has_type_map);
    int name_count = system->type_names ? system->type_count : 0;
    put_list(&writer, name_count);
    for (int i = 0; i < name_count; i++)
        put_text(&writer, system->type_names[i]);
    put_list(&writer, system->atoms);
    for (int i = 0; i < system->atoms; i++)
        put_integer(&writer, system->types[i]);
    put_list(&writer, system->set_count);
    for (int i = 0; i < system->set_count; i++)
        put_set(&writer, &system->sets[i]);
    put_list(&writer, system->file_count);
    for (int i = 0; i < system->file_count; i++) {
        put_list(&writer, 2);
        put_path(&writer, system->files[i].name);
        put_bytes(&writer, system->files[i].content.data, system->files[i].content.size);
    }
    return record_writer_take(&writer, arena, record, error);
}

static const char *take_inner_path(Cursor *cursor, bool may_nest) {
    const char *path = take_text(cursor);
    *cursor->failed |= !*path || *path == '/' || (!may_nest && strchr(path, '/'));
    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        *cursor->failed |= length == 2 && part[0] == '.' && part[1] == '.';
        part += length;
    }
    return path;
}

static void take_array(Cursor fields, int64_t frames, SetArray *array) {
    NpyFile *file = &array->file;
    array->name = take_inner_path(&fields, false);
    const char *descr = take_text(&fields);
    file->big_endian = descr[0] == '>';
    file->numeric = number_from_code(descr + (*descr && strchr("<>|=", *descr)), &file->type);
    *fields.failed |= !file->numeric;
    snprintf(file->descr, sizeof file->descr, "%s", descr);
    file->fortran_order = take_bool(&fields);
    Cursor shape = take_list(&fields);
    *fields.failed |= shape.left > NPY_MAX_RANK;
    file->count = 1;
    while (shape.left && !*fields.failed) {
        uint64_t most = file->count ? MAX_VALUES / file->count : MAX_VALUES;
        file->shape[file->rank] = (int64_t)take_integer(&shape, 0, most);
        file->count *= file->shape[file->rank++];
    }
    array->width = frames ? file->count / frames : 0;
    *fields.failed |= array->width * frames != file->count;
}

static void take_set(Cursor fields, SystemSet *set) {
    set->name = take_inner_path(&fields, false);
    set->frames = (int64_t)take_integer(&fields, 0, MAX_VALUES >> 16);
    Cursor list = take_list(&fields);
    set->arrays = take_room(&list, sizeof(SetArray));
    while (list.left)
        take_array(take_list(&list), set->frames, &set->arrays[set->array_count++]);
}

static void take_types(Cursor *record, System *system) {
    Cursor list = take_list(record);
    *record->failed |= list.left > MAX_TYPES;
    system->type_names = list.left ? take_room(&list, sizeof(char *)) : NULL;
    while (list.left && system->type_names) {
        const char *name = system->type_names[system->type_count++] = take_text(&list);
        *record->failed |= !text_is_printable(name);
    }
    list = take_list(record);
    system->types = take_room(&list, sizeof(int32_t));
    while (list.left)
        system->types[system->atoms++] = (int32_t)take_integer(&list, 0, MAX_TYPES - 1);
}

void system_record_decode(Cursor record, System *system) {
    *system = (System){0};
    system->input = (int)take_integer(&record, 0, INT32_MAX / 2);
    system->relative_path = take_inner_path(&record, true);
    system->periodic = take_bool(&record);
    system->has_type_map = take_bool(&record);
    take_types(&record, system);

    Cursor list = take_list(&record);
    system->sets = take_room(&list, sizeof(SystemSet));
    while (list.left)
        take_set(take_list(&list), &system->sets[system->set_count++]);

    list = take_list(&record);
    system->files = take_room(&list, sizeof(KeptFile));
    while (list.left) {
        Cursor fields = take_list(&list);
        KeptFile *file = &system->files[system->file_count++];
        file->name = take_inner_path(&fields, true);
        file->content = take_bytes(&fields);
    }
}
