// State files hold these hashes, so a change here needs a new STATE_VERSION.
#include "formats/data/common/system_hash.h"

#include "base/util.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/arrays/frame_weights.h"

#include <string.h>
#include <xxhash.h>

enum { BRIEF_VALUES = 4096, READ_VALUES = 8 * BRIEF_VALUES };

static void add(uint64_t *hash, const void *data, size_t bytes) {
    *hash = XXH3_64bits_withSeed(data, bytes, *hash);
}

static void add_text(uint64_t *hash, const char *text) {
    add(hash, text, strlen(text));
}

// Version 1 of the state file fixed this list, so it must not grow with the table of arrays.
static bool is_whole_in_brief(const char *name) {
    return !strcmp(name, "energy") || !strcmp(name, "atom_ener") || !strcmp(name, TYPES_ARRAY);
}

// Version 1 read no weights. They enter the brief hash only if one is zero, so that its files go
// with ours just where its result is right.
static bool counts_in_brief(const SetArray *array, const void *values, int64_t frames) {
    Array weights = {
        .name = array->name, .type = array->file.type, .width = array->width, .data = values};
    Span span = {.arrays = &weights, .array_count = 1};
    bool counts = !span_has_weights(&span);
    for (int frame = 0; !counts && frame < frames; frame++)
        counts = !frame_has_weight(&span, frame);
    return counts;
}

static bool add_array(DataHash *hash, const SetArray *array, int64_t frames, char *values,
                      Error *error) {
    const size_t size = number_size(array->file.type);
    const int64_t count = frames * array->width;
    const int64_t brief_count = is_whole_in_brief(array->name) ? count : MIN(count, BRIEF_VALUES);
    uint64_t brief = hash->brief;
    bool counts = counts_in_brief(array, values, 0);
    add_text(&brief, array->name);
    add(&brief, &array->width, sizeof array->width);
    add_text(&hash->whole, number_code(array->file.type));
    for (int64_t first = 0; first < count; first += READ_VALUES) {
        const int64_t read = MIN(count - first, READ_VALUES);
        if (!npy_read(&array->file, first, read, values, error))
            return false;
        add(&hash->whole, values, read * size);
        counts = counts || counts_in_brief(array, values, read);
        for (int64_t at = 0; at < read && first + at < brief_count; at += BRIEF_VALUES)
            add(&brief, values + at * size, MIN(read - at, BRIEF_VALUES) * size);
    }
    hash->brief = counts ? brief : hash->brief;
    return true;
}

bool system_hash(const System *system, Arena *arena, DataHash *hash, Error *error) {
    const ArenaMark mark = arena->top;
    *hash = (DataHash){.brief = system->periodic};
    add_text(&hash->brief, system->relative_path);
    add(&hash->brief, system->types, system->atoms * sizeof *system->types);
    for (int i = 0; system->type_names && i < system->type_count; i++)
        add_text(&hash->brief, system->type_names[i]);
    bool ok = true;
    for (const SystemSet *set = system->sets; set < system->sets + system->set_count; set++) {
        add(&hash->brief, &set->frames, sizeof set->frames);
        for (const SetArray *array = set->arrays; ok && array < set->arrays + set->array_count;
             array++) {
            char *values = arena_alloc(arena, MIN(set->frames * array->width, READ_VALUES),
                                       number_size(array->file.type), error);
            ok = values && add_array(hash, array, set->frames, values, error);
            arena_rewind(arena, mark);
        }
    }
    return ok;
}
