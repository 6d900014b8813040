#include "stats/prepare/input_record.h"

#include "base/trees/json_tree.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

bool input_record_hash(const TrainingInput *input, uint64_t *hash, Error *error) {
    bool exact = true;
    json_t *value = json_tree_value(input->root, &exact, error);
    if (!value)
        return false;
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(value);
    if (!text)
        return FAIL_NO_MEMORY(error);
    *hash = XXH3_64bits(text, strlen(text));
    free(text);
    return true;
}

// For an input that jansson's values cannot hold exactly. NULL on failure.
static json_t *as_text(const Node *root) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (out)
        json_tree_write(root, out);
    json_t *value = out && fclose(out) == 0 ? json_string(text) : NULL;
    free(text);
    return value;
}

json_t *input_record_new(const TrainingInput *input, const char *path, Arena *arena, Error *error) {
    TrainingInput listed;
    bool exact = true;
    Node *copy = node_copy(arena, input->root, INT64_MAX, error);
    if (!copy || !training_input_adopt(copy, path, arena, &listed, error) ||
        !training_systems_list_shards(&listed, arena, error))
        return NULL;
    json_t *ready = json_tree_value(copy, &exact, error);
    json_t *record = ready ? json_pack("{so sb}", "input", exact ? ready : as_text(copy),
                                       "needs_zstd", listed.needs_zstd)
                           : NULL;
    if (!exact)
        json_decref(ready);
    if (ready && !record)
        error_no_memory(error);
    return record;
}

bool input_record_read(const json_t *record, const char *path, Arena *arena, TrainingInput *input,
                       Error *error) {
    json_t *saved = json_object_get(record, "input");
    Node *root = json_is_string(saved) ? json_tree_parse(json_string_value(saved),
                                                         json_string_length(saved), arena, error)
                                       : json_tree_from(saved, arena, error);
    if (!root)
        return FAIL_IN(error, "%s", path);
    if (!training_input_adopt(root, path, arena, input, error))
        return false;
    input->needs_zstd = json_is_true(json_object_get(record, "needs_zstd"));
    return true;
}
