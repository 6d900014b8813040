#include "formats/model/tensorflow/graph_tensors.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBERS = 4, MAX_DIGITS = 4, WORD_SIZE = 16 }; // in a variable's name

typedef struct {
    ModelFile *file;
    Node *constants;
    int types, hidden_layers;
    Error *error;
} Converter;

// In a pattern, '#' matches a number, which goes to `numbers`, and '*' letters, which go to `word`.
static bool match(const char *name, const char *pattern, int numbers[MAX_NUMBERS],
                  char word[WORD_SIZE]) {
    for (; *pattern; pattern++) {
        size_t length = *pattern == '#'   ? strspn(name, "0123456789")
                        : *pattern == '*' ? strspn(name, "abcdefghijklmnopqrstuvwxyz")
                                          : *name == *pattern;
        if (length == 0 || length > (*pattern == '#' ? MAX_DIGITS : WORD_SIZE - 1))
            return false;
        if (*pattern == '#')
            *numbers++ = (int)strtol(name, NULL, 10);
        if (*pattern == '*')
            snprintf(word, WORD_SIZE, "%.*s", (int)length, name);
        name += length;
    }
    return !*name;
}

#define MATCH(pattern) match(name, pattern, n, word)
#define NAMED(...) arena_printf(&converter->file->arena, converter->error, __VA_ARGS__)
#define EMBEDDING "descriptor.filter_layers.networks.%d.layers.%d.%s"
#define FITTING "fitting_net.filter_layers.networks.%d.layers.%d.%s"
#define ATTENTION "descriptor.dpa1_attention.attention_layers.%d."

// A name that is not known stays as it is, and is refused later. NULL on failure.
static const char *torch_name(Converter *converter, const char *name) {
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
    char word[WORD_SIZE];
    if (MATCH("filter_type_#/*_#_#"))
        return NAMED(EMBEDDING, n[2] * converter->types + n[0], n[1] - 1, word);
    if (MATCH("filter_type_all/*_#_#_#"))
        return NAMED(EMBEDDING, n[2] * converter->types + n[1], n[0] - 1, word);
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
        return NAMED(FITTING, n[0], converter->hidden_layers, word);
    return MATCH("final_layer/*") ? NAMED(FITTING, 0, converter->hidden_layers, word) : name;
}

static double *values_of(Converter *converter, const Tensor *tensor) {
    double *values = ARENA_ARRAY(&converter->file->arena, double, tensor->count, converter->error);
    return values && tensor->read(tensor, values, converter->error) ? values : NULL;
}

// PyTorch keeps the projections of the query, the key and the value side by side.
static Node *join_projections(Converter *converter, const char *query) {
    static const char *const PARTS[] = {"query", "key", "value"};
    const char *part = strstr(query, "query");
    Tensor joined = *node_get(converter->constants, query)->tensor;
    int64_t count = joined.count, width = joined.rank ? joined.shape[joined.rank - 1] : 0;
    double *values = ARENA_ARRAY(&converter->file->arena, double, 3 * count, converter->error);
    for (int i = 0; values && i < 3; i++) {
        const char *name =
            NAMED("%.*s%s%s", (int)(part - query), query, PARTS[i], part + strlen("query"));
        const Node *node = name ? node_take(converter->constants, name) : NULL;
        bool fits = node_is(node, NODE_TENSOR) && node->tensor->count == count && width > 0;
        if (name && !fits)
            error_set(converter->error, "%s is missing, or of the wrong shape", name);
        const double *own = fits ? values_of(converter, node->tensor) : NULL;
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
    return node_tensor(&converter->file->arena, &joined, values, converter->error);
}

// Newer graphs multiply the energy by t_out_std, which is 1 unless someone has changed it.
static bool is_unit_scale(Converter *converter, const Entry *entry) {
    const double *values =
        strstr(entry->key, "/t_out_std") ? values_of(converter, entry->value->tensor) : NULL;
    for (int64_t i = 0; values && i < entry->value->tensor->count; i++)
        if (values[i] != 1)
            return false;
    return values != NULL;
}

bool graph_tensors_add(ModelFile *file, Node *constants, int types, int hidden_layers,
                       Error *error) {
    Converter *converter = &(Converter){.file = file,
                                        .constants = constants,
                                        .types = types,
                                        .hidden_layers = hidden_layers,
                                        .error = error};
    Node *tensors = file->tensors;
    Tensor by_type = {.type = NUMBER_F64, .rank = 3, .shape = {1, types, 1}, .count = types};
    for (Entry *each = constants->entries; each < constants->entries + constants->count; each++) {
        if (each->value->kind != NODE_TENSOR || each->used || is_unit_scale(converter, each) ||
            strstr(each->key, "/c_key/") || strstr(each->key, "/c_value/"))
            continue;
        const char *name = torch_name(converter, each->key);
        if (!name)
            return false;
        Node *value = strstr(name, ".in_proj.") && name != each->key
                          ? join_projections(converter, each->key)
                          : each->value;
        if (!node_add(&file->arena, tensors, name, value, error))
            return false;
        if (strcmp(name, "out_bias") == 0 && value->tensor->count == types) {
            value->tensor->rank = by_type.rank;
            memcpy(value->tensor->shape, by_type.shape, sizeof by_type.shape);
        }
    }
    const double *zeros = ARENA_ZEROED(&file->arena, double, types, error);
    return node_get(tensors, "fitting_net.bias_atom_e") ||
           (zeros && node_add(&file->arena, tensors, "fitting_net.bias_atom_e",
                              node_tensor(&file->arena, &by_type, zeros, error), error));
}
