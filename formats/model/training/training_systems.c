#include "formats/model/training/training_systems.h"

#include "base/files/files.h"
#include "base/names.h"
#include "base/util.h"
#include "formats/data/deepmd/file_names.h"
#include "formats/data/pack/pack_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 100 };

// NULL past the last.
static const Node *entry_of(const Node *section, int number) {
    const Node *systems = node_get(section, "systems");
    if (node_is(systems, NODE_LIST))
        return number < systems->count ? systems->entries[number].value : NULL;
    return number == 0 ? systems : NULL;
}

bool training_systems_read(const Node *section, Arena *arena, TrainingSystems *systems,
                           Error *error) {
    *systems = (TrainingSystems){.inputs.arena = arena};
    const Node *entry = NULL;
    for (int i = 0; node_is(entry = entry_of(section, i), NODE_TEXT); i++)
        if (!inputs_add(&systems->inputs, entry->text, error))
            return false;
    return (!entry && systems->inputs.count) ||
           FAIL(error, "systems: expected a path or a list of paths");
}

typedef struct {
    TrainingSystems *systems;
    const char *root;
    char path[PATH_MAX];
    int64_t count; // of the systems found; negative if that is not known
    bool refused;
    Error *error;
} SystemSearch;

typedef struct {
    SystemSearch *search;
    int depth;
    size_t end, link_end; // of its path, and of the link in that, if there is one
    bool has_types, has_names, has_sets;
} Folder;

static bool check_system(SystemSearch *search, const Folder *folder) {
    if (folder->link_end && folder->link_end < folder->end)
        return FAIL(search->error,
                    "%.*s: DeePMD-kit does not look for systems below a link; name the link in "
                    "systems, not the folder that holds it",
                    (int)folder->link_end, search->path);
    if (!folder->has_sets)
        return FAIL(search->error,
                    "%s: DeePMD-kit needs set.* folders; dppack can pack raw text for it",
                    search->path);
    search->count++;
    TrainingSystems *systems = search->systems;
    if (systems->unnamed || folder->has_names)
        return true;
    systems->unnamed = arena_printf(systems->inputs.arena, search->error, "%s", search->path);
    return systems->unnamed != NULL;
}

// Whether the link leads to a place that the search from `root` reaches anyway, or above it.
static bool leads_back(const char *link, const char *root) {
    char from[PATH_MAX], to[PATH_MAX];
    if (!realpath(root, from) || !realpath(link, to))
        return true;
    const size_t length = MIN(strlen(from), strlen(to));
    const char next = (strlen(from) > length ? from : to)[length];
    return strncmp(from, to, length) == 0 && (!next || next == '/' || length == 1);
}

static bool search_folder(Folder folder);

// DeePMD-kit takes a link to a system, but does not search below a link.
static bool visit(void *context, char kind, const char *name, Error *error) {
    Folder *folder = context;
    SystemSearch *search = folder->search;
    (void)error;
    folder->has_types |= strcmp(name, "type.raw") == 0;
    folder->has_names |= strcmp(name, "type_map.raw") == 0;
    folder->has_sets |= entry_is_set(kind, name);
    if (!entry_is_folder(kind) || entry_is_set(kind, name) || folder->depth == MAX_DEPTH ||
        folder->end + strlen(name) + 2 > sizeof search->path)
        return true;
    char *end = search->path + folder->end;
    const size_t length = stpcpy(stpcpy(end, end[-1] == '/' ? "" : "/"), name) - search->path;
    const bool is_link = kind == ENTRY_FOLDER_LINK;
    if (is_link && (folder->link_end || leads_back(search->path, search->root)))
        search->count = INT64_MIN;
    else
        search_folder((Folder){.search = search,
                               .depth = folder->depth + 1,
                               .end = length,
                               .link_end = is_link ? length : folder->link_end});
    *end = '\0';
    return !search->refused;
}

static bool search_folder(Folder folder) {
    SystemSearch *search = folder.search;
    Error ignored; // the reader names a folder that cannot be read
    if (folder_read(search->path, visit, &folder, &ignored) && folder.has_types)
        search->refused = !check_system(search, &folder);
    return !search->refused;
}

bool training_systems_are_lmdb(const Node *section) {
    const Node *systems = node_get(section, "systems");
    if (!node_is(systems, NODE_TEXT))
        return false;
    const char *ending = strrchr(systems->text, '.');
    char path[PATH_MAX + sizeof "/data.mdb"];
    struct stat status;
    snprintf(path, sizeof path, "%s/data.mdb", systems->text);
    return (ending && strcmp(ending, ".lmdb") == 0) || stat(path, &status) == 0;
}

// NULL if DeePMD-kit reads it.
static const char *why_unreadable(const TrainingTask *task, const Node *section, const char *word,
                                  const char *path, DataKind kind) {
    const char *mark = strchr(word, '#');
    if (kind == DATA_XYZ)
        return "DeePMD-kit cannot train from XYZ; pack it with dppack, and name the pack";
    if (kind == DATA_LMDB && !training_systems_are_lmdb(section))
        return "DeePMD-kit takes LMDB only as a folder that is all of systems, not in a list";
    if (kind == DATA_LMDB && !training_systems_are_lmdb(task->training))
        return "DeePMD-kit validates on LMDB only if it trains on LMDB";
    if (kind != DATA_LMDB && training_systems_are_lmdb(section))
        return "DeePMD-kit takes a name that ends in .lmdb for LMDB";
    if (kind != DATA_FOLDER && kind != DATA_LMDB && mark && (mark[1] != '/' || strchr(path, '#')))
        return "DeePMD-kit needs FILE#/GROUP, with the slash, and no # in the file's path";
    return NULL;
}

// Where the number of systems is known.
static bool check_lengths(const Node *section, int64_t count, Error *error) {
    static const char *const KEYS[] = {"batch_size", "sys_probs", "sys_weights"};
    for (int i = 0; i < COUNT_OF(KEYS); i++) {
        const Node *list = node_get(section, KEYS[i]);
        if (node_is(list, NODE_LIST) && list->count != count)
            return FAIL(error, "%s: expected a value for each of the %lld systems, found %d",
                        KEYS[i], (long long)count, list->count);
    }
    return true;
}

// The N of "RULE:N"; 0 if it is another rule.
static int batch_rule(const Node *section, const char *rule) {
    const Node *size = node_get(section, "batch_size");
    if (!node_is(size, NODE_TEXT) || strncmp(size->text, rule, strlen(rule)) != 0)
        return 0;
    const long number = strtol(size->text + strlen(rule), NULL, 10);
    return (int)CLAMP(number, 0, INT_MAX);
}

int training_systems_most_atoms(const Node *section) {
    const int most = batch_rule(section, "filter:");
    return most ? most : INT_MAX;
}

static bool check_batch_rule(const Node *section, Error *error) {
    const Node *size = node_get(section, "batch_size");
    return !node_is(size, NODE_TEXT) || node_says(size, "auto") ||
           training_systems_are_lmdb(section) || batch_rule(section, "auto:") ||
           batch_rule(section, "max:") || batch_rule(section, "filter:") ||
           FAIL(error, "batch_size: expected a number, a list, auto, auto:N, max:N or filter:N");
}

// An input may name a folder again, to train on it more often. The reader takes each once.
static bool drop_repeated_folders(InputList *inputs, Error *error) {
    Arena arena = {.budget = inputs->arena->budget};
    Names seen = {.arena = &arena};
    int kept = 0;
    bool ok = true;
    for (int i = 0; ok && i < inputs->count; i++) {
        char real[PATH_MAX];
        struct stat status;
        bool repeats = false;
        if (realpath(inputs->paths[i], real) && stat(real, &status) == 0 &&
            S_ISDIR(status.st_mode)) {
            for (size_t length = strlen(real); length > 0; length--)
                repeats |= (!real[length] || real[length] == '/') &&
                           names_find_bytes(&seen, real, length) >= 0;
            ok = names_add(&seen, real, error) >= 0;
        }
        if (!repeats)
            inputs->paths[kept++] = inputs->paths[i];
    }
    inputs->count = kept;
    arena_free(&arena);
    return ok;
}

bool training_systems_check(const TrainingTask *task, const Node *section, TrainingSystems *systems,
                            Error *error) {
    const InputList *inputs = &systems->inputs;
    const bool has_patterns = node_is(node_get(section, "rglob_patterns"), NODE_LIST);
    SystemSearch search = {.systems = systems, .error = error};
    if (has_patterns && section == task->training)
        return FAIL_AS(error, ERROR_NOT_IMPLEMENTED,
                       "rglob_patterns: this option is not implemented");
    for (int i = 0; i < inputs->count; i++) {
        const char *path = inputs->paths[i], *word = entry_of(section, i)->text;
        DataKind kind = DATA_FOLDER;
        int64_t bytes = 0;
        if (!input_identify(path, inputs->subsets, &kind, &bytes, error))
            return false;
        const char *why = why_unreadable(task, section, word, path, kind);
        if (why)
            return FAIL(error, "%s: %s", word, why);
        search.root = path;
        snprintf(search.path, sizeof search.path, "%s", path);
        if (kind != DATA_FOLDER || has_patterns)
            search.count = INT64_MIN;
        else if (!search_folder((Folder){.search = &search, .end = strlen(search.path)}))
            return false;
    }
    return check_batch_rule(section, error) &&
           (search.count <= 0 || check_lengths(section, search.count, error)) &&
           drop_repeated_folders(&systems->inputs, error);
}

// Adds the path to the list or, for a pack, the files that hold its frames.
static bool add_files(TrainingInput *input, Node *list, const char *word, Arena *arena,
                      Error *error) {
    InputList one = {.arena = arena};
    DataKind kind = DATA_FOLDER;
    int64_t bytes = 0;
    if (!inputs_add(&one, word, error) || !input_identify(*one.paths, NULL, &kind, &bytes, error))
        return false;
    const bool is_whole_pack = kind == DATA_PACK && !one.subsets;
    if (!is_whole_pack &&
        !node_add(arena, list, NULL, node_text(arena, word, strlen(word), error), error))
        return false;
    if (kind != DATA_PACK)
        return true;
    PackFile pack;
    bool ok = pack_file_open(&pack, *one.paths, arena->budget, error);
    for (const Shard *shard = pack.shards; ok && shard < pack.shards + pack.shard_count; shard++) {
        input->needs_zstd |= shard->summary.compression == COMPRESSION_ZSTD;
        ok = !is_whole_pack ||
             node_add(arena, list, NULL, node_text(arena, shard->path, strlen(shard->path), error),
                      error);
    }
    pack_file_close(&pack);
    return ok;
}

static bool list_shards(TrainingInput *input, Node *section, Arena *arena, Error *error) {
    if (!section)
        return true;
    Node *list = node_new(arena, NODE_LIST, error);
    const Node *entry = NULL;
    bool ok = list != NULL;
    for (int i = 0; ok && node_is(entry = entry_of(section, i), NODE_TEXT); i++)
        ok = add_files(input, list, entry->text, arena, error);
    if (!ok || entry || !list->count)
        return ok && FAIL(error, "systems: expected a path or a list of paths");
    bool same = list->count == 1 && node_says(entry_of(section, 0), list->entries[0].value->text);
    return same || node_set(arena, section, "systems", list, error);
}

bool training_systems_list_shards(TrainingInput *input, Arena *arena, Error *error) {
    for (const TrainingTask *task = input->tasks; task < input->tasks + input->task_count; task++)
        if (!list_shards(input, task->training, arena, error) ||
            !list_shards(input, task->validation, arena, error))
            return false;
    return true;
}
