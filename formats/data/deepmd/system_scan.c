#include "formats/data/deepmd/system_scan.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/data/arrays/array_table.h"
#include "formats/data/common/set_span.h"
#include "formats/data/common/source.h"
#include "formats/data/deepmd/command_files.h"
#include "formats/data/deepmd/file_names.h"
#include "formats/data/deepmd/raw_array.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

// One read gets both the header and the values of a small file.
enum { PRELOAD_BYTES_PER_SYSTEM = 48 * 1024, MAX_EMPTY_FOLDERS = 100 };

#define CHECKED_BYTES (256 * KIB) // of frames at a time, by check_frames

typedef struct {
    System *system;
    SystemStorage *storage;
    const ReaderOptions *options;
    Arena *arena;
    Error *error;
    size_t preload_left;
    bool raw; // the arrays are text files beside type.raw
} Scan;

static char *join(Scan *scan, const char *folder, const char *name) {
    char *path = arena_alloc(scan->arena, strlen(folder) + strlen(name) + 2, 1, scan->error);
    if (path)
        stpcpy(stpcpy(stpcpy(path, folder), "/"), name);
    return path;
}

static const char *file_name_of(const Scan *scan, const char *array, char name[32]) {
    stpcpy(stpcpy(name, array), scan->raw ? ".raw" : ".npy");
    return name;
}

// `message` is NULL after a failure.
static bool leave_out(Scan *scan, const char *message) {
    System *system = scan->system;
    return message &&
           ARENA_PUSH(scan->arena, system->skipped, system->skipped_count, message, scan->error);
}

static bool leave_file_out(Scan *scan, const char *path) {
    FileRole role = FILE_OTHER;
    if (scan->storage->has_files && !command_files_role(scan->options, path, &role, scan->error))
        return false;
    return role >= FILE_INPUT || file_is_dispensable(path) ||
           leave_out(scan,
                     arena_printf(scan->arena, scan->error,
                                  "%s: neither an array of frames nor a file of at most %d KiB",
                                  path, MAX_KEPT_FILE_BYTES / 1024));
}

// Sets `*file` to one in the folder or below it, unless there is none. Groups of HDF5 can form a
// loop, so beyond a limit a folder counts as a file.
static bool find_file(Scan *scan, const char *folder, const char **file) {
    const char *folders[MAX_EMPTY_FOLDERS] = {folder};
    for (int next = 0, count = 1; !*file && next < count; next++) {
        Listing listing;
        if (!scan->storage->list(scan->storage, folders[next], scan->arena, &listing, scan->error))
            return false;
        for (int i = 0; !*file && i < listing.count; i++) {
            const char *path = join(scan, folders[next], listing_name(&listing, i));
            if (!path)
                return false;
            if (listing_kind(&listing, i) == ENTRY_FOLDER && count < MAX_EMPTY_FOLDERS)
                folders[count++] = path;
            else
                *file = path;
        }
    }
    return true;
}

static bool leave_folder_out(Scan *scan, const char *path) {
    const char *file = NULL;
    Error *error = scan->error;
    if (!path)
        return false;
    if (!find_file(scan, path, &file)) // what cannot be listed does not break the system
        return error->code != ERROR_OUT_OF_MEMORY &&
               leave_out(scan, arena_printf(scan->arena, error, "%s", error->message));
    return !file || leave_out(scan, arena_printf(scan->arena, error,
                                                 "%s: a folder within a set, which holds %s", path,
                                                 file + strlen(path) + 1));
}

// A pack keeps only whether the file is there.
static bool check_nopbc(Scan *scan) {
    enum { MOST_BLANKS = 16 };
    const char *path = join(scan, scan->system->path, "nopbc");
    struct stat status;
    if (!path || stat(path, &status) != 0 || !status.st_size)
        return path != NULL;
    size_t size = 0;
    Error ignored; // then it counts as a loss
    const char *text = file_read_all(path, MOST_BLANKS, scan->arena, &size, &ignored);
    return (text && strspn(text, " \t\r\n") == size) ||
           leave_out(scan, arena_printf(scan->arena, scan->error, "%s: its content", path));
}

static bool check_array_end(Scan *scan, const NpyFile *file) {
    size_t end = file->data_offset + file->count * number_size(file->type);
    return !file->data_offset || end == file->file_bytes ||
           leave_out(scan, arena_printf(scan->arena, scan->error, "%s: %zu bytes after the array",
                                        file->path, file->file_bytes - end));
}

static bool keep_file(Scan *scan, const char *path) {
    System *system = scan->system;
    struct stat status;
    if (!path)
        return false;
    if (!scan->storage->has_files || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_KEPT_FILE_BYTES || command_files_has_output(&status))
        return leave_file_out(scan, path);
    KeptFile file = {.name = path + strlen(system->path) + 1};
    file.content.data =
        file_read_all(path, MAX_KEPT_FILE_BYTES, scan->arena, &file.content.size, scan->error);
    return file.content.data &&
           ARENA_PUSH(scan->arena, system->files, system->file_count, file, scan->error);
}

static bool read_types(Scan *scan) {
    System *system = scan->system;
    const char *path = join(scan, system->path, "type.raw");
    SystemStorage *storage = scan->storage;
    if (!path || !storage->read_types(storage, path, scan->arena, &system->types, &system->atoms,
                                      scan->error))
        return false;
    system->has_type_map = listing_has(&system->listing, "type_map.raw");
    if (system->has_type_map) {
        path = join(scan, system->path, "type_map.raw");
        return path && storage->read_names(storage, path, scan->arena, &system->type_names,
                                           &system->type_count, scan->error);
    }
    return source_given_names(scan->options, scan->arena, &system->type_names, &system->type_count,
                              scan->error);
}

static bool check_types(const System *system, Error *error) {
    for (int atom = 0; !system->mixed && atom < system->atoms; atom++)
        if (system->types[atom] >= system->type_count)
            return FAIL(error, "%s/type.raw: atom %d has type %d, but %s names only types 0 to %d",
                        system->path, atom, system->types[atom],
                        system->has_type_map ? "type_map.raw" : "--type-map",
                        system->type_count - 1);
    return true;
}

// A pack keeps each atom's name, and so could not give such a system's numbers back.
static bool check_names_differ(const System *system, Error *error) {
    for (int i = 0; system->mixed && system->has_type_map && i < system->type_count; i++)
        for (int other = 0; other < i; other++)
            if (strcmp(system->type_names[i], system->type_names[other]) == 0)
                return FAIL(error,
                            "%s/type_map.raw: types %d and %d are both %s; to pack a mixed-type "
                            "system, give each its own name",
                            system->path, other, i, system->type_names[i]);
    return true;
}

static bool open_array(Scan *scan, const char *folder, const char *file_name, SetArray *array) {
    const char *path = join(scan, folder, file_name);
    bool is_types = strcmp(array->name, TYPES_ARRAY) == 0;
    size_t preload = is_types || source_wants(scan->options, array->name) ? scan->preload_left : 0;
    NpyFile *file = &array->file;
    if (!path || !(scan->raw ? raw_array_open(path, !array_is_checked(array->name), preload,
                                              scan->arena, file, scan->error)
                             : scan->storage->open_array(scan->storage, path, preload, scan->arena,
                                                         file, scan->error)))
        return false;
    if (file->values || file->file_bytes <= preload)
        scan->preload_left -= MIN(file->file_bytes, preload);
    return true;
}

static bool check_numeric(const NpyFile *file, Error *error) {
    return file->numeric ||
           FAIL(error, "%s: expected real numbers, found dtype '%s'", file->path, file->descr);
}

// The coordinates say how many frames a set has.
static bool count_frames(Scan *scan, const NpyFile *coord, SystemSet *set) {
    if (!check_numeric(coord, scan->error))
        return false;
    int64_t width = 3 * (int64_t)scan->system->atoms;
    set->frames = coord->count / width;
    set->coord_file_bytes = coord->file_bytes;
    bool rows_are_frames = coord->rank > 1 && coord->shape[0] == set->frames;
    bool empty = coord->rank > 0 && coord->shape[0] == 0;
    char text[200];
    if (coord->count % width == 0 && (rows_are_frames || empty || set->frames == 1))
        return true;
    return FAIL(scan->error,
                "%s: expected %" PRId64 " values per frame for the %d atoms of type.raw, found "
                "shape %s",
                coord->path, width, scan->system->atoms, npy_shape_text(coord, text));
}

// A text file's shape alone can fit by chance. dpdata writes these two once for a system.
static bool has_frame_rows(const SetArray *array, const SystemSet *set) {
    return array->file.shape[0] == set->frames && strcmp(array->name, "bonds") != 0 &&
           strcmp(array->name, "formal_charges") != 0;
}

// Sets the array's width, or leaves it negative if the file is not rows of frames.
static bool measure_array(Scan *scan, const SystemSet *set, SetArray *array) {
    const NpyFile *file = &array->file;
    bool or_multiple = false;
    int64_t expected = array_expected_width(array->name, scan->system->atoms, &or_multiple);
    bool is_box = strcmp(array->name, "box") == 0;
    if (is_box && !scan->system->periodic)
        expected = 0;
    bool divides = file->numeric && (set->frames ? file->count % set->frames == 0 : !file->count);
    array->width = divides && set->frames ? file->count / set->frames : 0;
    if (!expected) {
        if (!divides || !text_is_printable(array->name) || !*array->name ||
            (scan->raw && !has_frame_rows(array, set)))
            array->width = -1;
        return true;
    }
    if (!check_numeric(file, scan->error))
        return false;
    bool needed = is_box || strcmp(array->name, TYPES_ARRAY) == 0;
    bool absent = file->count == 0 && (!needed || !set->frames);
    bool fits =
        array->width && (or_multiple ? array->width % expected == 0 : array->width == expected);
    char text[200], name[32];
    return absent || (divides && fits) ||
           FAIL(scan->error,
                "%s: expected %" PRId64 " frames, as in %s, of %s%" PRId64
                " value%s each, found shape %s",
                file->path, set->frames, file_name_of(scan, "coord", name),
                or_multiple ? "a multiple of " : "", expected, expected == 1 ? "" : "s",
                npy_shape_text(file, text));
}

static bool scan_set_entry(Scan *scan, const char *folder, const char *file_name,
                           const SetArray *coord, SystemSet *set) {
    bool everything = !scan->options->arrays;
    size_t length = strlen(file_name);
    if (length < 4 || strcmp(file_name + length - 4, scan->raw ? ".raw" : ".npy") != 0)
        return !everything || keep_file(scan, join(scan, folder, file_name));

    char *name = arena_copy(scan->arena, file_name, length - 3, scan->error);
    if (!name)
        return false;
    name[length - 4] = '\0';
    if (!source_wants(scan->options, name) && strcmp(name, TYPES_ARRAY) != 0)
        return true;
    SetArray array = {.name = name, .file = coord->file};
    if (strcmp(name, "coord") != 0 && !open_array(scan, folder, file_name, &array))
        return false;
    if (!measure_array(scan, set, &array))
        return false;
    if (array.width < 0)
        return !everything || keep_file(scan, array.file.path);
    if (everything && !check_array_end(scan, &array.file))
        return false;
    set->frame_bytes += array.width * number_size(array.file.type);
    if (set->frame_bytes > MAX_FRAME_BYTES || set->array_count == MAX_ARRAYS)
        return FAIL(scan->error, "%s: a frame may have up to %d arrays and %zu MiB", folder,
                    MAX_ARRAYS, MAX_FRAME_BYTES / MIB);
    return ARENA_PUSH(scan->arena, set->arrays, set->array_count, array, scan->error);
}

static bool is_extra_file(const Listing *listing, int index) {
    const char *name = listing_name(listing, index);
    return listing_kind(listing, index) == ENTRY_FILE && strcmp(name, "type.raw") != 0 &&
           strcmp(name, "type_map.raw") != 0 && strcmp(name, "nopbc") != 0;
}

// The walk sees those beside type.raw.
static bool note_data_file(Scan *scan, const char *folder, const char *name) {
    System *system = scan->system;
    if (scan->raw || !scan->storage->has_files || !file_looks_like_data(name))
        return true;
    const char *path = join(scan, folder, name);
    return path &&
           ARENA_PUSH(scan->arena, system->data_files, system->data_file_count, path, scan->error);
}

static bool scan_set_entries(Scan *scan, const char *folder, const Listing *listing,
                             SystemSet *set) {
    System *system = scan->system;
    char name[32];
    bool mixed = listing_has(listing, file_name_of(scan, TYPES_ARRAY, name));
    if (system->set_count > 0 && mixed != system->mixed)
        return FAIL(scan->error, "%s/%s/real_atom_types.npy is missing, but other sets have it",
                    system->path, mixed ? system->sets[0].name : set->name);
    system->mixed = mixed;

    SetArray coord = {.name = "coord"};
    if (!open_array(scan, folder, file_name_of(scan, "coord", name), &coord) ||
        !count_frames(scan, &coord.file, set))
        return false;
    if (system->periodic && set->frames && !listing_has(listing, file_name_of(scan, "box", name)))
        return FAIL(scan->error,
                    "%s/%s is missing; a system that is not periodic needs an empty file "
                    "named nopbc beside type.raw",
                    folder, name);
    for (int i = 0; i < listing->count; i++) {
        const char *entry = listing_name(listing, i);
        if (scan->raw && !is_extra_file(listing, i))
            continue;
        if (!note_data_file(scan, folder, entry) ||
            !(listing_is_folder(listing, i) && !strstr(entry, ".npy")
                  ? scan->options->arrays || leave_folder_out(scan, join(scan, folder, entry))
                  : scan_set_entry(scan, folder, entry, &coord, set)))
            return false;
    }
    return ARENA_PUSH(scan->arena, system->sets, system->set_count, *set, scan->error);
}

static bool scan_set(Scan *scan, const char *name) {
    System *system = scan->system;
    const char *folder = join(scan, system->path, name);
    if (!folder)
        return false;
    SystemSet set = {.name = name};
    Listing listing;
    return scan->storage->list(scan->storage, folder, scan->arena, &listing, scan->error) &&
           scan_set_entries(scan, folder, &listing, &set);
}

static bool scan_sets(Scan *scan) {
    System *system = scan->system;
    const Listing *listing = &system->listing;
    for (int i = 0; i < listing->count; i++) {
        const char *name = listing_name(listing, i);
        if (listing_is_set(listing, i) && !scan_set(scan, name))
            return false;
        if (!scan->options->arrays && is_extra_file(listing, i) &&
            !keep_file(scan, join(scan, system->path, name)))
            return false;
    }
    return true;
}

static bool scan_system(System *system, SystemStorage *storage, const ReaderOptions *options,
                        Arena *arena, Error *error) {
    const Listing *listing = &system->listing;
    bool has_sets = false;
    for (int i = 0; i < listing->count; i++)
        has_sets |= listing_is_set(listing, i);
    Scan scan = {.system = system,
                 .storage = storage,
                 .options = options,
                 .arena = arena,
                 .error = error,
                 .preload_left = PRELOAD_BYTES_PER_SYSTEM,
                 .raw = !has_sets};
    system->periodic = !listing_has(listing, "nopbc");
    if (!read_types(&scan) ||
        (!options->arrays && storage->has_files && !system->periodic && !check_nopbc(&scan)))
        return false;
    if (!has_sets && !(storage->has_files && listing_has(listing, "coord.raw")))
        return FAIL(error, "%s: has a type.raw but no set.* %s", system->path,
                    storage->has_files ? "folder and no coord.raw" : "group");
    SystemSet only = {.name = "set.000"};
    return (has_sets ? scan_sets(&scan) : scan_set_entries(&scan, system->path, listing, &only)) &&
           check_types(system, error) && (options->arrays || check_names_differ(system, error));
}

bool finder_add_folder(const SystemFinder *finder, FoundSystems *found, const System *system,
                       Error *error) {
    if (!finder_selects(finder, system->input, system->relative_path))
        return true;
    Arena *arena = &found->arena;
    System copy = {.input = system->input,
                   .path = arena_printf(arena, error, "%s", system->path),
                   .relative_path = arena_printf(arena, error, "%s", system->relative_path)};
    return copy.path && copy.relative_path &&
           listing_copy(&system->listing, arena, &copy.listing, error) &&
           ARENA_PUSH(arena, found->systems, found->count, copy, error);
}

// Reads all frames once beforehand, so that none reaches a batch if a later one is bad.
static bool check_frames(const SystemFinder *finder, const System *system, Arena *arena,
                         Error *error) {
    ArenaMark mark = arena->top;
    int64_t before = 0;
    bool ok = true;
    for (const SystemSet *set = system->sets; set < system->sets + system->set_count; set++) {
        int64_t step = (int64_t)DIVIDE_UP(CHECKED_BYTES, MAX(set->frame_bytes, 1));
        for (int64_t first = 0, frames; ok && first < set->frames; first += frames) {
            Span span;
            PendingSpan pending;
            frames = MIN(step, set->frames - first);
            if (finder_selects_run(finder, system, before + first, &frames))
                ok = set_span_lay_out(system, set, first, (int)frames, arena, &span, &pending,
                                      error) &&
                     set_span_load(&span, &pending, arena, error);
            arena_rewind(arena, mark);
        }
        before += set->frames;
    }
    return ok;
}

bool finder_scan_folders(const SystemFinder *finder, SystemStorage *storage, FoundSystems *found,
                         Error *error) {
    const ReaderOptions *options = finder->options;
    int sound = 0;
    for (System *system = found->systems; system < found->systems + found->count; system++) {
        if (scan_system(system, storage, options, &found->arena, error) &&
            (!options->skip_bad || check_frames(finder, system, &found->arena, error)))
            found->systems[sound++] = *system;
        else if (!finder_reject(finder, found, error))
            return false;
    }
    found->count = sound;
    return true;
}
