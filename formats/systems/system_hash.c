// State files hold these hashes, so a change here needs a new STATE_VERSION.
#include "formats/systems/system_hash.h"

#include "base/util.h"

#include <string.h>
#include <xxhash.h>

enum { HASHED_VALUES = 4096 };

static void add(uint64_t *hash, const void *data, size_t bytes) {
    *hash = XXH3_64bits_withSeed(data, bytes, *hash);
}

static void add_text(uint64_t *hash, const char *text) {
    add(hash, text, strlen(text));
}

// What the fit is made of.
static bool is_hashed_whole(const char *name) {
    return !strcmp(name, "energy") || !strcmp(name, "atom_ener") ||
           !strcmp(name, "real_atom_types");
}

static bool add_array(uint64_t *hash, const SetArray *array, int64_t frames, Error *error) {
    double values[HASHED_VALUES];
    int64_t count = frames * array->width;
    if (!is_hashed_whole(array->name))
        count = MIN(count, HASHED_VALUES);
    add_text(hash, array->name);
    add(hash, &array->width, sizeof array->width);
    for (int64_t first = 0; first < count; first += HASHED_VALUES) {
        int64_t step = MIN(count - first, HASHED_VALUES);
        if (!npy_read(&array->file, first, step, values, error))
            return false;
        add(hash, values, step * number_size(array->file.type));
    }
    return true;
}

bool system_hash(const System *system, uint64_t *hash, Error *error) {
    *hash = system->periodic;
    add_text(hash, system->relative_path);
    add(hash, system->types, system->atoms * sizeof *system->types);
    for (int i = 0; system->type_names && i < system->type_count; i++)
        add_text(hash, system->type_names[i]);
    for (const SystemSet *set = system->sets; set < system->sets + system->set_count; set++) {
        add(hash, &set->frames, sizeof set->frames);
        for (int i = 0; i < set->array_count; i++)
            if (!add_array(hash, &set->arrays[i], set->frames, error))
                return false;
    }
    return true;
}
