#include "formats/data/examined_inputs.h"

#include "base/util.h"
#include "formats/data/pack/pack_file.h"
#include "formats/data/pack/pack_source.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    const ReaderOptions *options;
    Arena *arena;
    bool several;
    size_t shared_length;
    const char **prefixes; // of the inputs
} Naming;

static const char **list_prefixes(const char *const *inputs, int count, const InputSubset *subsets,
                                  Arena *arena, Error *error) {
    const char **words = ARENA_ARRAY(arena, const char *, count, error);
    for (int i = 0; words && i < count; i++) {
        const InputSubset *subset = input_subset(subsets, inputs[i]);
        words[i] = subset && subset->group
                       ? arena_printf(arena, error, "%s#/%s", inputs[i], subset->group)
                       : inputs[i];
        if (!words[i])
            return NULL;
    }
    return words ? origin_prefixes(words, count, arena, error) : NULL;
}

static bool start_naming(Naming *naming, Error *error) {
    const ReaderOptions *options = naming->options;
    const char **all = naming->prefixes = list_prefixes(options->inputs, options->input_count,
                                                        options->subsets, naming->arena, error);
    const int count = MAX(options->input_count, options->command_input_count);
    if (all && count > options->input_count)
        all = list_prefixes(options->command_inputs, count, options->subsets, naming->arena, error);
    naming->several = count > 1;
    naming->shared_length = all && count > 1 ? origin_shared_length(all, count) : 0;
    return all != NULL;
}

// A pack's systems come in no order, so those that a list names must be known beforehand.
static bool note_packed_names(Selection *selection, PackFile *pack, const DataOrigin *origins,
                              Error *error) {
    Arena arena = {.budget = pack->arena.budget, .block_bytes = 64 * KIB};
    Next next = NEXT_READY;
    for (SetInfo set; (next = pack_file_next_set(pack, &arena, &set, error)) == NEXT_READY;) {
        const char *prefix = origins[set.group_info.input].prefixes[0];
        for (const Run *run = set.runs; run < set.runs + set.run_count; run++) {
            char name[MAX_NAME_SIZE];
            origin_join_into(prefix, run->path, name, sizeof name);
            selection_note_name(selection, name);
        }
        arena_reset(&arena, MIB);
    }
    arena_free(&arena);
    return next == NEXT_END;
}

static DataOrigin *name_pack(const Naming *naming, int input, const PackFile *pack, Error *error) {
    const int count = pack->summary.input_count;
    const char **packed = origin_prefixes(pack->summary.inputs, count, naming->arena, error);
    DataOrigin *origins = packed ? ARENA_ARRAY(naming->arena, DataOrigin, count, error) : NULL;
    size_t shared = origins && count > 1 ? origin_shared_length(packed, count) : 0;
    for (int i = 0; origins && i < count; i++) {
        if (!origin_init(&origins[i], naming->prefixes[input], naming->several, packed[i],
                         count > 1, naming->arena, error))
            return NULL;
        origins[i].shared_length = naming->several ? naming->shared_length : shared;
    }
    return origins;
}

// NULL on failure.
static const DataOrigin *examine(const Naming *naming, int input, DataKind *kind, int64_t *size,
                                 Error *error) {
    const ReaderOptions *options = naming->options;
    if (!input_identify(options->inputs[input], options->subsets, kind, size, error))
        return NULL;
    if (*kind != DATA_PACK) {
        DataOrigin *origin = ARENA_ARRAY(naming->arena, DataOrigin, 1, error);
        if (!origin || !origin_init(origin, naming->prefixes[input], naming->several, NULL, false,
                                    naming->arena, error))
            return NULL;
        origin->shared_length = naming->shared_length;
        return origin;
    }
    PackFile pack;
    const DataOrigin *origins =
        pack_file_open(&pack, options->inputs[input], options->budget, error)
            ? name_pack(naming, input, &pack, error)
            : NULL;
    if (origins && options->selection &&
        !note_packed_names(options->selection, &pack, origins, error))
        origins = NULL;
    *size = origins ? pack_source_size(&pack) : 0;
    pack_file_close(&pack);
    return origins;
}

// `folders` holds the prefixes of the inputs that are folders.
static void note_if_system(const Naming *naming, const Names *folders, const char *name) {
    char path[MAX_NAME_SIZE + sizeof "/type.raw"];
    bool within = !naming->several || (*name != '/' && names_find(folders, "") >= 0);
    for (size_t length = strlen(name); length > 0 && !within; length--)
        within =
            (!name[length] || name[length] == '/') && names_find_bytes(folders, name, length) >= 0;
    if (!within)
        return;
    size_t length =
        origin_join_into(naming->several ? "" : naming->prefixes[0], name, path, MAX_NAME_SIZE);
    memcpy(path + length, "/type.raw", sizeof "/type.raw");
    if ((naming->several || (*name != '/' && strncmp(name, "../", 3) != 0)) &&
        access(path, F_OK) == 0)
        selection_note_name(naming->options->selection, name);
}

static bool note_folder_names(const Naming *naming, const DataKind *kinds, Error *error) {
    const Selection *selection = naming->options->selection;
    Names folders = {.arena = naming->arena};
    for (int i = 0; selection && i < naming->options->input_count; i++)
        if (kinds[i] == DATA_FOLDER && names_add(&folders, naming->prefixes[i], error) < 0)
            return false;
    for (int i = 0; folders.count && i < selection->entries.count; i++)
        note_if_system(naming, &folders, selection->entries.names[i].text);
    for (int i = 0; folders.count && i < selection->pattern_count; i++)
        note_if_system(naming, &folders, selection->patterns[i].text);
    return true;
}

// Only XYZ is converted, so for other data a unit that the user gives would be ignored.
static bool check_units(const ReaderOptions *options, const DataKind *kinds, Error *error) {
    bool given = false, applied = options->command_input_count > options->input_count;
    for (int i = 0; i < XYZ_UNIT_COUNT; i++)
        given |= options->xyz_units[i] != NULL;
    for (int i = 0; i < options->input_count; i++)
        applied |= kinds[i] == DATA_XYZ;
    return !given || applied ||
           FAIL(error,
                "units can be given only for extended XYZ, and no input is that; %s must be "
                "in eV and Å",
                options->inputs[0]);
}

bool inputs_examine(const ReaderOptions *options, Arena *arena, ExaminedInputs *inputs,
                    Error *error) {
    Naming naming = {.options = options, .arena = arena};
    *inputs = (ExaminedInputs){
        .kinds = ARENA_ARRAY(arena, DataKind, options->input_count, error),
        .origins = ARENA_ARRAY(arena, const DataOrigin *, options->input_count, error)};
    if (!inputs->kinds || !inputs->origins || !start_naming(&naming, error))
        return false;
    for (int i = 0; i < options->input_count; i++) {
        int64_t size = 0;
        if (!(inputs->origins[i] = examine(&naming, i, &inputs->kinds[i], &size, error)))
            return false;
        inputs->file_size =
            inputs->kinds[i] == DATA_HDF5 || inputs->file_size < 0 ? -1 : inputs->file_size + size;
    }
    return check_units(options, inputs->kinds, error) &&
           note_folder_names(&naming, inputs->kinds, error);
}
