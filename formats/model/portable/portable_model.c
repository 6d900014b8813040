#include "formats/model/portable/portable_model.h"

#include "base/trees/json_tree.h"
#include "base/trees/yaml_tree.h"
#include "base/util.h"
#include "formats/hdf5/h5_arrays.h"
#include "formats/model/common/tensor_names.h"

#include <string.h>

typedef struct {
    H5File *file;
    const char *path;
} Dataset;

static bool read_dataset(const Tensor *tensor, double *out, Error *error) {
    const Dataset *dataset = tensor->source;
    return tensor->count == 0 ||
           h5_read_rows(dataset->file, dataset->path, 0, -1, NUMBER_F64, out, error);
}

static Node *open_dataset(ModelFile *file, const char *path, Error *error) {
    H5Array array;
    if (!h5_describe(&file->h5, path, &array, error))
        return NULL;
    if (!array.numeric || array.count > MAX_TENSOR_VALUES) {
        error_set(error, "%s is not an array of at most %d numbers", path, MAX_TENSOR_VALUES);
        return NULL;
    }
    Tensor tensor = {.type = array.type, .rank = array.rank, .count = array.count};
    memcpy(tensor.shape, array.shape, sizeof tensor.shape);
    const Dataset *source =
        arena_copy(&file->arena, &(Dataset){&file->h5, path}, sizeof *source, error);
    tensor.read = read_dataset;
    return source ? node_tensor(&file->arena, &tensor, source, error) : NULL;
}

// What PyTorch calls a part; "" for a level that it does not have.
static const char *torch_name(const char *key, const Node *parent, const Node *value) {
    if (strcmp(key, "attention_layers") == 0 && value->kind == NODE_MAP)
        return "dpa1_attention";
    if (strcmp(key, "embedding") == 0 && node_says(node_get(parent, "@class"), "TypeEmbedNet"))
        return "embedding.embedding_net";
    return tensor_part_in_torch(key);
}

// Adds the arrays under a node to the tensors. Says whether there were any; -1 on failure.
// NOLINTNEXTLINE(misc-no-recursion)
static int collect(ModelFile *file, TensorWalk *walk, Node *node, bool is_variable, Error *error) {
    if (node_says(node_get(node, "@class"), "np.ndarray") && node_get(node, "value"))
        node = node_get(node, "value");
    else if (is_variable && node->kind == NODE_TEXT && file->format == FORMAT_DP)
        node = open_dataset(file, node->text, error);
    if (!node || node->kind == NODE_TENSOR)
        return node && model_file_add_tensor(file, walk->name, node, error) ? 1 : -1;
    int any = 0;
    for (int i = 0; (node->kind == NODE_MAP || node->kind == NODE_LIST) && i < node->count; i++) {
        Entry *entry = &node->entries[i];
        TensorWalk inner;
        if (!tensor_walk_into(walk, entry->key ? torch_name(entry->key, node, entry->value) : NULL,
                              i, &inner, error))
            return -1;
        bool variable = is_variable || (entry->key && strcmp(entry->key, "@variables") == 0);
        int found = collect(file, &inner, entry->value, variable, error);
        if (found < 0)
            return -1;
        any |= found;
        // A module is not a setting. What its layers repeat of the settings is not read again.
        entry->used = found || (entry->key && entry->key[0] == '@');
    }
    return any;
}

static void rename_key(Node *map, const char *from, const char *to) {
    for (int i = 0; node_is(map, NODE_MAP) && i < map->count; i++)
        if (strcmp(map->entries[i].key, from) == 0)
            map->entries[i].key = to;
}

static bool tidy_descriptor(ModelFile *file, Node *descriptor, Error *error) {
    static const char *const IGNORED[] = {"env_mat", "attention_layers", "compress"};
    for (int i = 0; i < COUNT_OF(IGNORED); i++)
        node_take(descriptor, IGNORED[i]);
    rename_key(descriptor, "repinit_args", "repinit");
    rename_key(descriptor, "repformer_args", "repformer");
    rename_key(descriptor, "repflow_args", "repflow");
    Node *types = node_get(descriptor, "type_embedding");
    return !types || node_get(descriptor, "use_tebd_bias") || !node_get(types, "use_tebd_bias") ||
           node_add(&file->arena, descriptor, "use_tebd_bias", node_get(types, "use_tebd_bias"),
                    error);
}

// Drops the fitting net's settings that have the only value that is implemented.
static void tidy_fitting(Node *fitting) {
    const Node *outputs = node_get(fitting, "dim_out"), *zero = node_get(fitting, "tot_ener_zero");
    node_take(fitting, "var_name");
    node_take(fitting, "layer_name");
    node_take(fitting, "@variables");
    if (node_is_integer(outputs, 1, 1))
        node_take(fitting, "dim_out");
    if (node_is(zero, NODE_BOOL) && zero->number == 0)
        node_take(fitting, "tot_ener_zero");
}

// A model with a pair table is a list of two: the network, and the table.
static bool unnest(ModelFile *file, Node *model, Error *error) {
    const Node *models = node_get(model, "models");
    if (!node_says(node_get(model, "type"), "zbl") || !node_is(models, NODE_LIST) ||
        models->count != 2)
        return true;
    Arena *arena = &file->arena;
    const Node *network = models->entries[0].value;
    rename_key(model, "type", "use_srtab");
    node_take(model, "weights");
    for (const char *const *key = (const char *const[]){"descriptor", "fitting", NULL}; *key; key++)
        if (node_get(network, *key) &&
            !node_add(arena, model, *key, node_get(network, *key), error))
            return false;
    return true;
}

static bool convert(ModelFile *file, Node *root, Error *error) {
    Node *model = file->settings = node_get(root, "model");
    if (!node_is(model, NODE_MAP) || !node_get(model, "@class"))
        return FAIL(error, "not a DeePMD-kit model file");
    int steps = 0;
    if (collect(file, &(TensorWalk){.steps = &steps}, model, false, error) < 0 ||
        !unnest(file, model, error))
        return false;
    rename_key(model, "fitting", "fitting_net");
    tidy_fitting(node_get(model, "fitting_net"));
    Node *descriptor = node_get(model, "descriptor"), *parts = node_get(descriptor, "list");
    for (int i = 0; node_is(parts, NODE_LIST) && i < parts->count; i++)
        if (!tidy_descriptor(file, parts->entries[i].value, error))
            return false;
    return tidy_descriptor(file, descriptor, error);
}

bool dp_model_read(ModelFile *file, Error *error) {
    const char *text = NULL;
    if (!h5_open(&file->h5, file->path, error) ||
        !h5_read_note(&file->h5, "json", &file->arena, &text, error))
        return false;
    Node *root = json_tree_parse(text ? text : "", text ? strlen(text) : 0, &file->arena, error);
    return root && convert(file, root, error);
}

bool yaml_model_read(ModelFile *file, Error *error) {
    FILE *stream = fopen(file->path, "re");
    if (!stream)
        return FAIL(error, "%m");
    Node *root = yaml_tree_read(stream, "value", &file->arena, error);
    fclose(stream);
    return root && convert(file, root, error);
}

bool dp_model_is_in(const char *path) {
    Arena arena = {0};
    Error ignored;
    H5File file;
    const char *text = NULL;
    bool found = h5_open(&file, path, &ignored) &&
                 h5_read_note(&file, "json", &arena, &text, &ignored) && text;
    h5_close(&file, &ignored);
    arena_free(&arena);
    return found;
}

bool dp_model_patch(const Tensor *tensor, const double *values, const Output *copy, Error *error) {
    H5File file;
    Error ignored;
    bool ok = h5_open_to_change(&file, copy->temporary, copy->name, error) &&
              h5_rewrite(&file, ((const Dataset *)tensor->source)->path, values, error);
    return h5_close(&file, ok ? error : &ignored) && ok;
}
