#include "formats/pack/system_record.h"

#include "formats/pack/records.h"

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
