#include "formats/training_input.h"

#include "base/util.h"
#include "formats/inputs.h"
#include "formats/json_tree.h"
#include "formats/pack/pack_file.h"
#include "formats/systems/files.h"
#include "formats/yaml_tree.h"

#include <string.h>

#define MAX_INPUT_BYTES (256 * MIB) // it may list a million systems

static Node *parse(const char *path, Arena *arena, Error *error) {
    size_t size = 0;
    char *text = file_read_all(path, MAX_INPUT_BYTES, arena, &size, error);
    if (!text)
        return NULL;
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    Node *root = NULL;
    if (text[mark + strspn(text + mark, " \t\r\n")] == '{') {
        root = json_tree_parse(text + mark, size - mark, arena, error);
    } else { // libyaml also reads UTF-16, and JSON in it
        FILE *stream = fmemopen(text, size, "r");
        if (!stream)
            error_set(error, "%m");
        root = stream ? yaml_tree_read(stream, NULL, arena, error) : NULL;
        if (stream)
            fclose(stream);
    }
    if (!root)
        error_prefix(error, "%s", path);
    return root;
}

// A text in place of a section names an entry of shared_dict, perhaps with ":LEVEL" after it.
static Node *shared_or_own(Node *shared, const char *key, Node *value, Error *error) {
    bool sharable =
        !strcmp(key, "type_map") || !strcmp(key, "descriptor") || !strcmp(key, "fitting_net");
    if (!sharable || value->kind != NODE_TEXT)
        return value;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(value->text, ":"), value->text);
    Node *found = node_get(shared, name);
    if (!found)
        error_set(error, "%s: shared_dict has no '%s'", key, name);
    return found;
}

static bool add_task(TrainingInput *input, TrainingTask task, Arena *arena, Error *error) {
    Node *shared = node_get(node_get(input->root, "model"), "shared_dict"), *own = task.model;
    if (!node_is(own, NODE_MAP) || !node_is(node_get(task.data, "training_data"), NODE_MAP))
        return FAIL(error, "expected the sections model and training_data%s%s",
                    task.name ? " for " : "", task.name ? task.name : "");
    task.model = node_new(arena, NODE_MAP, error);
    for (const Entry *each = own->entries; task.model && each < own->entries + own->count; each++)
        if (!node_add(arena, task.model, each->key,
                      shared_or_own(shared, each->key, each->value, error), error))
            return false;
    return task.model && ARENA_PUSH(arena, input->tasks, input->task_count, task, error);
}

bool training_input_read(const char *path, Arena *arena, TrainingInput *input, Error *error) {
    Node *root = parse(path, arena, error);
    return root && training_input_adopt(root, path, arena, input, error);
}

bool training_input_adopt(Node *root, const char *path, Arena *arena, TrainingInput *input,
                          Error *error) {
    *input = (TrainingInput){.root = root};
    Node *model = node_get(input->root, "model"), *training = node_get(input->root, "training");
    const Node *branches = node_get(model, "model_dict");
    bool ok = node_is(branches, NODE_MAP) && branches->count > 0;
    if (!ok)
        return add_task(input, (TrainingTask){NULL, model, training}, arena, error) ||
               FAIL_IN(error, "%s", path);
    for (const Entry *each = branches->entries; ok && each < branches->entries + branches->count;
         each++)
        ok = add_task(input,
                      (TrainingTask){each->key, each->value,
                                     node_get(node_get(training, "data_dict"), each->key)},
                      arena, error);
    return ok || FAIL_IN(error, "%s", path);
}

bool training_input_systems(const Node *section, Arena *arena, const char ***paths, int *count,
                            Error *error) {
    const Node *systems = node_get(section, "systems"),
               *patterns = node_get(section, "rglob_patterns");
    if (patterns && patterns->kind != NODE_NULL)
        return FAIL(error, "rglob_patterns: this option is not implemented");
    bool is_list = node_is(systems, NODE_LIST) && systems->count > 0;
    *count = is_list ? systems->count : 1;
    *paths = ARENA_ARRAY(arena, const char *, *count, error);
    for (int i = 0; *paths && i < *count; i++) {
        const Node *path = is_list ? systems->entries[i].value : systems;
        if (!node_is(path, NODE_TEXT))
            return FAIL(error, "systems: expected a path or a list of paths");
        (*paths)[i] = path->text;
    }
    return *paths != NULL;
}

// Adds the path to the list or, for a pack, the files that hold its frames.
static bool add_files(TrainingInput *input, Node *list, const char *path, Arena *arena,
                      Error *error) {
    DataKind kind = DATA_FOLDER;
    int64_t bytes = 0;
    Error not_here;
    if (!input_identify(path, NULL, &kind, &bytes, &not_here) || kind != DATA_PACK)
        return node_add(arena, list, NULL, node_text(arena, path, strlen(path), error), error);
    PackFile pack;
    bool ok = pack_file_open(&pack, path, arena->budget, error);
    for (const Shard *shard = pack.shards; ok && shard < pack.shards + pack.shard_count; shard++) {
        input->needs_zstd |= shard->summary.compression == COMPRESSION_ZSTD;
        ok = node_add(arena, list, NULL, node_text(arena, shard->path, strlen(shard->path), error),
                      error);
    }
    pack_file_close(&pack);
    return ok;
}

static bool list_shards(TrainingInput *input, Node *section, Arena *arena, Error *error) {
    const char **paths = NULL;
    int count = 0;
    if (!node_is(section, NODE_MAP))
        return true;
    Node *list = node_new(arena, NODE_LIST, error);
    bool ok = list && training_input_systems(section, arena, &paths, &count, error);
    for (int i = 0; ok && i < count; i++)
        ok = add_files(input, list, paths[i], arena, error);
    bool same = ok && count == 1 && node_says(list->entries[0].value, paths[0]);
    return same || (ok && node_set(arena, section, "systems", list, error));
}

bool training_input_list_shards(TrainingInput *input, Arena *arena, Error *error) {
    for (const TrainingTask *task = input->tasks; task < input->tasks + input->task_count; task++)
        if (!list_shards(input, node_get(task->data, "training_data"), arena, error) ||
            !list_shards(input, node_get(task->data, "validation_data"), arena, error))
            return false;
    return true;
}
