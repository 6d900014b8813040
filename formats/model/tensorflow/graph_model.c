#include "formats/model/tensorflow/graph_model.h"

#include "base/files/files.h"
#include "base/trees/json_tree.h"
#include "base/util.h"
#include "formats/model/tensorflow/graph_def.h"

#include <stdlib.h>
#include <string.h>

#define MAX_GRAPH_BYTES (2 * GIB) // a protocol buffer's own limit
enum { MAX_NUMBERS = 4 };

typedef struct {
    ModelFile *file;
    Node *constants, *descriptor;
    int types, hidden_layers;
    Error *error;
} Graph;

static bool set(Graph *graph, Node *section, const char *key, Node *value) {
    return node_add(&graph->file->arena, section, key, value, graph->error);
}

static Node *make(Graph *graph, NodeKind kind, double number) {
    return node_number(&graph->file->arena, kind, number, graph->error);
}

static bool is_true(const Node *node) {
    return node_is(node, NODE_BOOL) && node->number;
}

// In a pattern, '#' matches a number of up to four digits and '*' any letters.
static bool match(const char *name, const char *pattern, int numbers[MAX_NUMBERS], char word[16]) {
    for (; *pattern; pattern++) {
        size_t length = *pattern == '#'   ? strspn(name, "0123456789")
                        : *pattern == '*' ? strspn(name, "abcdefghijklmnopqrstuvwxyz")
                                          : *name == *pattern;
        if (length == 0 || length > (*pattern == '#' ? 4 : 15))
            return false;
        if (*pattern == '#')
            *numbers++ = (int)strtol(name, NULL, 10);
        if (*pattern == '*')
            snprintf(word, 16, "%.*s", (int)length, name);
        name += length;
    }
    return !*name;
}

#define MATCH(pattern) match(name, pattern, n, word)
#define NAMED(...) arena_printf(&graph->file->arena, graph->error, __VA_ARGS__)
#define EMBEDDING "descriptor.filter_layers.networks.%d.layers.%d.%s"
#define FITTING "fitting_net.filter_layers.networks.%d.layers.%d.%s"
#define ATTENTION "descriptor.dpa1_attention.attention_layers.%d."

// A name that is not known stays as it is, and is refused later. NULL on failure.
static const char *torch_name(Graph *graph, const char *name) {
    // The bias that `dp change-bias` changes is the fitting net's.
    static const char *const FIXED[][2] = {
        {"descrpt_attr/t_avg", "descriptor.mean"},
        {"descrpt_attr/t_std", "descriptor.stddev"},
        {"fitting_attr/t_bias_atom_e", "out_bias"},
        {"model_attr/model_attr/t_out_bias", "fitting_net.bias_atom_e"},
        {"model_attr/t_out_bias", "fitting_net.bias_atom_e"},
        {"fitting_attr/t_fparam_avg", "fitting_net.fparam_avg"},
        {"fitting_attr/t_fparam_istd", "fitting_net.fparam_inv_std"},
        {"fitting_attr/t_aparam_avg", "fitting_net.aparam_avg"},
        {"fitting_attr/t_aparam_istd", "fitting_net.aparam_inv_std"}};
    for (int i = 0; i < COUNT_OF(FIXED); i++)
        if (strcmp(name, FIXED[i][0]) == 0)
            return FIXED[i][1];
    int n[MAX_NUMBERS] = {0};
    char word[16];
    if (MATCH("filter_type_#/*_#_#"))
        return NAMED(EMBEDDING, n[2] * graph->types + n[0], n[1] - 1, word);
    if (MATCH("filter_type_all/*_#_#_#"))
        return NAMED(EMBEDDING, n[2] * graph->types + n[1], n[0] - 1, word);
    if (MATCH("filter_type_all/*_#_#"))
        return NAMED(EMBEDDING, n[1], n[0] - 1, word);
    if (MATCH("filter_type_all/*_#"))
        return NAMED(EMBEDDING, 0, n[0] - 1, word);
    if (MATCH("filter_type_all/*_#_two_side_ebd"))
        return NAMED("descriptor.filter_layers_strip.networks.0.layers.%d.%s", n[0] - 1, word);
    if (MATCH("type_embed_net/*_#"))
        return NAMED("descriptor.type_embedding.embedding.embedding_net.layers.%d.%s", n[0] - 1,
                     word);
    if (MATCH("attention_layer_#/c_out/*"))
        return NAMED(ATTENTION "attention_layer.out_proj.%s", n[0], word);
    if (MATCH("attention_layer_#/c_query/*"))
        return NAMED(ATTENTION "attention_layer.in_proj.%s", n[0], word);
    if (MATCH("attention_layer_#/layer_normalization/*") ||
        MATCH("attention_layer_#/layer_normalization_#/*"))
        return NAMED(ATTENTION "attn_layer_norm.%s", n[0],
                     strcmp(word, "gamma") == 0 ? "matrix" : "bias");
    if (MATCH("layer_#_type_#/*"))
        return NAMED(FITTING, n[1], n[0], word);
    if (MATCH("layer_#/*"))
        return NAMED(FITTING, 0, n[0], word);
    if (MATCH("final_layer_type_#/*"))
        return NAMED(FITTING, n[0], graph->hidden_layers, word);
    return MATCH("final_layer/*") ? NAMED(FITTING, 0, graph->hidden_layers, word) : name;
}

static double *values_of(Graph *graph, const Tensor *tensor) {
    double *values = ARENA_ARRAY(&graph->file->arena, double, tensor->count, graph->error);
    return values && tensor->read(tensor, values, graph->error) ? values : NULL;
}

// PyTorch keeps the projections of the query, the key and the value side by side.
static Node *join_projections(Graph *graph, const char *query) {
    static const char *const PARTS[] = {"query", "key", "value"};
    const char *part = strstr(query, "query");
    Tensor joined = *node_get(graph->constants, query)->tensor;
    int64_t count = joined.count, width = joined.rank ? joined.shape[joined.rank - 1] : 0;
    double *values = ARENA_ARRAY(&graph->file->arena, double, 3 * count, graph->error);
    for (int i = 0; values && i < 3; i++) {
        const char *name =
            NAMED("%.*s%s%s", (int)(part - query), query, PARTS[i], part + strlen("query"));
        const Node *node = name ? node_take(graph->constants, name) : NULL;
        bool fits = node_is(node, NODE_TENSOR) && node->tensor->count == count && width > 0;
        if (name && !fits)
            error_set(graph->error, "%s is missing, or of the wrong shape", name);
        const double *own = fits ? values_of(graph, node->tensor) : NULL;
        if (!own)
            return NULL;
        for (int64_t at = 0; at < count; at++)
            values[(at / width * 3 + i) * width + at % width] = own[at];
    }
    if (!values)
        return NULL;
    joined.shape[joined.rank - 1] *= 3;
    joined.count *= 3;
    joined.type = NUMBER_F64;
    joined.read = NULL;
    return node_tensor(&graph->file->arena, &joined, values, graph->error);
}

// Newer graphs multiply the energy by t_out_std, which is 1 unless someone has changed it.
static bool is_idle_scale(Graph *graph, const Entry *entry) {
    const double *values =
        strstr(entry->key, "/t_out_std") ? values_of(graph, entry->value->tensor) : NULL;
    for (int64_t i = 0; values && i < entry->value->tensor->count; i++)
        if (values[i] != 1)
            return false;
    return values != NULL;
}

static bool add_tensors(Graph *graph) {
    Node *tensors = graph->file->tensors;
    Tensor by_type = {
        .type = NUMBER_F64, .rank = 3, .shape = {1, graph->types, 1}, .count = graph->types};
    for (Entry *each = graph->constants->entries;
         each < graph->constants->entries + graph->constants->count; each++) {
        if (each->value->kind != NODE_TENSOR || each->used || is_idle_scale(graph, each) ||
            strstr(each->key, "/c_key/") || strstr(each->key, "/c_value/"))
            continue;
        const char *name = torch_name(graph, each->key);
        if (!name)
            return false;
        Node *value = strstr(name, ".in_proj.") && name != each->key
                          ? join_projections(graph, each->key)
                          : each->value;
        if (!set(graph, tensors, name, value))
            return false;
        if (strcmp(name, "out_bias") == 0 && value->tensor->count == graph->types) {
            value->tensor->rank = by_type.rank;
            memcpy(value->tensor->shape, by_type.shape, sizeof by_type.shape);
        }
    }
    const double *zeros = ARENA_ZEROED(&graph->file->arena, double, graph->types, graph->error);
    return node_get(tensors, "fitting_net.bias_atom_e") ||
           (zeros && set(graph, tensors, "fitting_net.bias_atom_e",
                         node_tensor(&graph->file->arena, &by_type, zeros, graph->error)));
}

// Spells out where TensorFlow's se_atten differs from PyTorch's in its defaults.
static bool adapt_attention(Graph *graph) {
    Node *descriptor = graph->descriptor;
    Node *types = node_take(graph->file->settings, "type_embedding");
    const Node *widths = node_get(types, "neuron");
    bool stripped = node_says(node_get(descriptor, "type"), "se_atten_v2") ||
                    is_true(node_get(descriptor, "stripped_type_embedding")) ||
                    node_says(node_get(descriptor, "tebd_input_mode"), "strip");
    bool smooth = is_true(node_get(descriptor, "smooth_type_embedding")) ||
                  is_true(node_take(descriptor, "smooth_type_embdding"));
    bool has_widths = node_is(widths, NODE_LIST) && widths->count > 0;
    node_take(descriptor, "use_tebd_bias");
    return set(graph, descriptor, "temperature", make(graph, NODE_NUMBER, 1)) &&
           (node_is(node_get(descriptor, "ln_eps"), NODE_NUMBER) ||
            set(graph, descriptor, "ln_eps", make(graph, NODE_NUMBER, 1e-3))) &&
           (node_says(node_get(descriptor, "type"), "se_atten_v2") ||
            set(graph, descriptor, "smooth_type_embedding", make(graph, NODE_BOOL, smooth))) &&
           (!stripped || set(graph, descriptor, "type_one_side", make(graph, NODE_BOOL, false))) &&
           (!types || set(graph, descriptor, "type_embedding", types)) &&
           set(graph, descriptor, "tebd_dim",
               has_widths ? widths->entries[widths->count - 1].value
                          : make(graph, NODE_NUMBER, 8)) &&
           set(graph, descriptor, "use_econf_tebd",
               make(graph, NODE_BOOL, is_true(node_get(types, "use_econf_tebd")))) &&
           set(graph, descriptor, "use_tebd_bias",
               make(graph, NODE_BOOL, node_get(graph->constants, "type_embed_net/bias_1") != NULL));
}

// TensorFlow pins the bias of the types in atom_ener.
static bool adapt_presets(Graph *graph, const Node *fitting) {
    const Node *given = node_get(fitting, "atom_ener");
    if (!node_is(given, NODE_LIST) || given->count == 0)
        return true;
    Node *presets = make(graph, NODE_MAP, 0), *list = make(graph, NODE_LIST, 0);
    for (int type = 0; list && type < graph->types; type++)
        if (!set(graph, list, NULL,
                 type < given->count ? given->entries[type].value : make(graph, NODE_NULL, 0)))
            return false;
    return presets && set(graph, presets, "energy", list) &&
           set(graph, graph->file->settings, "preset_out_bias", presets);
}

static bool read_settings(Graph *graph) {
    ModelFile *file = graph->file;
    const Node *script = node_get(graph->constants, "train_attr/training_script");
    if (!node_is(script, NODE_TEXT))
        return FAIL(graph->error,
                    "the graph does not record its training input, as DeePMD-kit's do since 2.0");
    Node *input = json_tree_parse(script->text, strlen(script->text), &file->arena, graph->error);
    if (!input)
        return FAIL_IN(graph->error, "train_attr/training_script");
    file->settings = node_get(input, "model");
    graph->descriptor = node_get(file->settings, "descriptor");
    const Node *types = node_get(file->settings, "type_map"),
               *kind = node_get(graph->descriptor, "type");
    const Node *fitting = node_get(file->settings, "fitting_net"),
               *widths = node_get(fitting, "neuron");
    if (!node_is(types, NODE_LIST) || types->count > MAX_TYPES)
        return FAIL(graph->error, "the graph's training input has no type_map");
    graph->types = types->count;
    graph->hidden_layers = node_is(widths, NODE_LIST) ? widths->count : 0;
    bool attends =
        node_says(kind, "se_atten") || node_says(kind, "se_atten_v2") || node_says(kind, "dpa1");
    return set(graph, file->settings, "from_tensorflow", make(graph, NODE_BOOL, true)) &&
           adapt_presets(graph, fitting) && (!attends || adapt_attention(graph));
}

bool graph_model_read(ModelFile *file, Error *error) {
    Blob bytes;
    bytes.data = file_read_all(file->path, MAX_GRAPH_BYTES, &file->arena, &bytes.size, error);
    Graph graph = {.file = file,
                   .constants = bytes.data ? graph_def_read(bytes, &file->arena, error) : NULL,
                   .error = error};
    return graph.constants && read_settings(&graph) && add_tensors(&graph);
}
