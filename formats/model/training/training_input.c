#include "formats/model/training/training_input.h"

#include "base/files/files.h"
#include "base/trees/json_tree.h"
#include "base/trees/yaml_tree.h"
#include "base/util.h"
#include "formats/model/training/training_keys.h"

#include <string.h>

#define MAX_INPUT_BYTES (256 * MIB) // it may list a million systems
enum { MAX_ALIASED_ENTRIES = 1 << 20 };

// Each alias becomes a copy, so that what is written to one section stays there.
static Node *parse_yaml(char *text, size_t size, Arena *arena, Error *error) {
    FILE *stream = fmemopen(text, size, "r");
    if (!stream) {
        error_set(error, "%m");
        return NULL;
    }
    Node *root = yaml_tree_read(stream, NULL, arena, error);
    fclose(stream);
    return root ? node_copy(arena, root, (int64_t)size + MAX_ALIASED_ENTRIES, error) : NULL;
}

// libyaml also reads UTF-16, and JSON in it.
static Node *parse(const char *path, Arena *arena, Error *error) {
    size_t size = 0;
    char *text = file_read_all(path, MAX_INPUT_BYTES, arena, &size, error);
    if (!text)
        return NULL;
    const size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const char *ending = strrchr(path, '.');
    const bool is_yaml = (ending && (!strcmp(ending, ".yaml") || !strcmp(ending, ".yml"))) ||
                         text[mark + strspn(text + mark, " \t\r\n")] != '{';
    Node *root = is_yaml ? parse_yaml(text, size, arena, error)
                         : json_tree_parse(text + mark, size - mark, arena, error);
    if (!root)
        error_prefix(error, "%s", path);
    return root;
}

// A text in place of a section names an entry of shared_dict, perhaps with ":LEVEL" after it.
static Node *shared_or_own(const Node *shared, const char *key, Node *value, Error *error) {
    if (value->kind != NODE_TEXT)
        return value;
    const size_t length = strcspn(value->text, ":");
    const char *level = value->text + length;
    if (*level && (!level[1] || level[1 + strspn(level + 1, "0123456789")])) {
        error_set(error, "%s: expected a level's number after the colon of '%s'", key, value->text);
        return NULL;
    }
    for (int i = 0; node_is(shared, NODE_MAP) && i < shared->count; i++)
        if (!strncmp(shared->entries[i].key, value->text, length) &&
            !shared->entries[i].key[length])
            return shared->entries[i].value;
    error_set(error, "%s: shared_dict has no '%.*s'", key, (int)length, value->text);
    return NULL;
}

// Adds the keys that the model lacks.
static bool fill_in(Node *model, const Node *from, const Node *shared, Arena *arena, Error *error) {
    for (const Entry *each = from->entries; each < from->entries + from->count; each++) {
        const char *key = each->key;
        Node *value = each->value;
        if (training_key_is_comment(key) || node_get(model, key) || !strcmp(key, "model_dict") ||
            !strcmp(key, "shared_dict"))
            continue;
        if (!strcmp(key, "type_map") || !strcmp(key, "descriptor") || !strcmp(key, "fitting_net"))
            value = shared_or_own(shared, key, value, error);
        if (!node_add(arena, model, key, value, error))
            return false;
    }
    return true;
}

// A descriptor above model_dict is not shared, so each branch needs one to write its `sel` to.
static bool give_own_descriptor(Node *branch, const Node *top, Arena *arena, Error *error) {
    Node *descriptor = node_get(top, "descriptor");
    return node_get(branch, "descriptor") || !node_is(descriptor, NODE_MAP) ||
           node_add(arena, branch, "descriptor", node_copy(arena, descriptor, INT64_MAX, error),
                    error);
}

static bool add_task(TrainingInput *input, const char *name, Node *own, Node *data, Arena *arena,
                     Error *error) {
    const Node *top = node_get(input->root, "model"), *shared = node_get(top, "shared_dict");
    Node *validation = node_get(data, "validation_data");
    const Node *systems = node_get(validation, "systems");
    const bool validates =
        systems && !node_says(systems, "") && !(systems->kind == NODE_LIST && !systems->count);
    // In release 1, the keys of training_data stood in training itself.
    TrainingTask task = {.name = name,
                         .model = node_new(arena, NODE_MAP, error),
                         .data = data,
                         .training =
                             node_get(data, "systems") ? data : node_get(data, "training_data"),
                         .validation = validates ? validation : NULL};
    if (!node_is(own, NODE_MAP) || !node_is(task.training, NODE_MAP))
        return FAIL(error, "expected the sections model and training_data");
    return task.model && give_own_descriptor(own, top, arena, error) &&
           training_keys_check_model(own, arena, error) &&
           fill_in(task.model, own, shared, arena, error) &&
           fill_in(task.model, top, shared, arena, error) &&
           training_keys_check_network(task.model, arena, error) &&
           ARENA_PUSH(arena, input->tasks, input->task_count, task, error);
}

static bool add_tasks(TrainingInput *input, Arena *arena, Error *error) {
    Node *model = node_get(input->root, "model"), *training = node_get(input->root, "training");
    const Node *branches = node_get(model, "model_dict");
    if (!model)
        return FAIL(error, "expected the sections model and training_data");
    if (!training_keys_check(input->root, arena, error))
        return false;
    if (!branches)
        return add_task(input, NULL, model, training, arena, error);
    for (int i = 0; i < branches->count; i++) {
        const char *name = branches->entries[i].key;
        if (!training_key_is_comment(name) &&
            !add_task(input, name, branches->entries[i].value,
                      node_get(node_get(training, "data_dict"), name), arena, error))
            return FAIL_IN(error, "branch %s", name);
    }
    return input->task_count || FAIL(error, "model_dict: expected at least one branch");
}

bool training_input_adopt(Node *root, const char *path, Arena *arena, TrainingInput *input,
                          Error *error) {
    *input = (TrainingInput){.root = root};
    return add_tasks(input, arena, error) || FAIL_IN(error, "%s", path);
}

bool training_input_check_branches(const TrainingInput *input, Error *error) {
    const Node *top = node_get(input->root, "model"), *first = NULL;
    if (!input->tasks->name)
        return true;
    for (const TrainingTask *task = input->tasks; task < input->tasks + input->task_count; task++) {
        const Node *types = node_get(node_get(node_get(top, "model_dict"), task->name), "type_map");
        types = types ? types : node_get(top, "type_map");
        if (strcmp(task->name, "RANDOM") == 0)
            return FAIL(error, "model_dict: DeePMD-kit keeps the name RANDOM for itself");
        if (!node_is(types, NODE_TEXT))
            continue;
        if (first && !node_says(first, types->text))
            return FAIL(error, "type_map: DeePMD-kit takes only one from shared_dict");
        first = types;
    }
    return first ||
           FAIL(error, "type_map: DeePMD-kit needs the branches to name one in shared_dict");
}

bool training_input_read(const char *path, Arena *arena, TrainingInput *input, Error *error) {
    Node *root = parse(path, arena, error);
    return root && training_input_adopt(root, path, arena, input, error);
}

double training_task_min_distance(const TrainingTask *task) {
    const Node *distance = node_get(task->training, "min_pair_dist");
    return distance && distance->number > 0 ? distance->number : 0;
}
