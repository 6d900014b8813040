#include "formats/model/tensorflow/graph_model.h"

#include "base/files/files.h"
#include "base/trees/json_tree.h"
#include "base/util.h"
#include "formats/model/tensorflow/graph_def.h"
#include "formats/model/tensorflow/graph_tensors.h"

#include <string.h>

#define MAX_GRAPH_BYTES (2 * GIB) // a protocol buffer's own limit

typedef struct {
    ModelFile *file;
    Node *constants, *descriptor;
    int types, hidden_layers;
    Error *error;
} GraphReader;

static bool set(GraphReader *reader, Node *section, const char *key, Node *value) {
    return node_add(&reader->file->arena, section, key, value, reader->error);
}

static Node *make(GraphReader *reader, NodeKind kind, double number) {
    return node_number(&reader->file->arena, kind, number, reader->error);
}

// Spells out where TensorFlow's se_atten differs from PyTorch's in its defaults.
static bool adapt_attention(GraphReader *reader) {
    Node *descriptor = reader->descriptor;
    Node *types = node_take(reader->file->settings, "type_embedding");
    const Node *widths = node_get(types, "neuron");
    bool stripped = node_says(node_get(descriptor, "type"), "se_atten_v2") ||
                    node_is_true(node_get(descriptor, "stripped_type_embedding")) ||
                    node_says(node_get(descriptor, "tebd_input_mode"), "strip");
    bool smooth = node_is_true(node_get(descriptor, "smooth_type_embedding")) ||
                  node_is_true(node_take(descriptor, "smooth_type_embdding"));
    bool has_widths = node_is(widths, NODE_LIST) && widths->count > 0;
    node_take(descriptor, "use_tebd_bias");
    return set(reader, descriptor, "temperature", make(reader, NODE_NUMBER, 1)) &&
           (node_is(node_get(descriptor, "ln_eps"), NODE_NUMBER) ||
            set(reader, descriptor, "ln_eps", make(reader, NODE_NUMBER, 1e-3))) &&
           (node_says(node_get(descriptor, "type"), "se_atten_v2") ||
            set(reader, descriptor, "smooth_type_embedding", make(reader, NODE_BOOL, smooth))) &&
           (!stripped ||
            set(reader, descriptor, "type_one_side", make(reader, NODE_BOOL, false))) &&
           (!types || set(reader, descriptor, "type_embedding", types)) &&
           set(reader, descriptor, "tebd_dim",
               has_widths ? widths->entries[widths->count - 1].value
                          : make(reader, NODE_NUMBER, 8)) &&
           set(reader, descriptor, "use_econf_tebd",
               make(reader, NODE_BOOL, node_is_true(node_get(types, "use_econf_tebd")))) &&
           set(reader, descriptor, "use_tebd_bias",
               make(reader, NODE_BOOL,
                    node_get(reader->constants, "type_embed_net/bias_1") != NULL));
}

// TensorFlow pins the bias of the types in atom_ener.
static bool adapt_presets(GraphReader *reader, const Node *fitting) {
    const Node *given = node_get(fitting, "atom_ener");
    if (!node_is(given, NODE_LIST) || given->count == 0)
        return true;
    Node *presets = make(reader, NODE_MAP, 0), *list = make(reader, NODE_LIST, 0);
    for (int type = 0; list && type < reader->types; type++)
        if (!set(reader, list, NULL,
                 type < given->count ? given->entries[type].value : make(reader, NODE_NULL, 0)))
            return false;
    return presets && set(reader, presets, "energy", list) &&
           set(reader, reader->file->settings, "preset_out_bias", presets);
}

// How TensorFlow's networks differ from PyTorch's. models/load/conventions.h explains each.
static bool add_conventions(GraphReader *reader) {
    static const char *const FLAGS[] = {
        "empty_has_own_type",         "switch_from_radial",          "exclusions_drop_empty_slots",
        "excluded_pairs_have_no_net", "sel_cuts_by_type_only",       "fitting_residual_only_within",
        "vacuum_keeps_type_vector",   "vacuum_only_for_listed_types"};
    for (int i = 0; i < COUNT_OF(FLAGS); i++)
        if (!model_file_add_convention(reader->file, FLAGS[i], reader->error))
            return false;
    // tf.nn.l2_normalize bounds the squared length by 1e-12.
    return set(reader, reader->file->conventions, "least_length", make(reader, NODE_NUMBER, 1e-6));
}

static bool refuse(GraphReader *reader, const char *path, const char *why) {
    return model_file_refuse_setting(reader->file, path, why, reader->error);
}

// After adapt_attention.
static bool excludes_with_attention_or_smoothing(const Node *descriptor) {
    const Node *excluded = node_get(descriptor, "exclude_types");
    return node_is(excluded, NODE_LIST) && excluded->count > 0 &&
           (node_says(node_get(descriptor, "type"), "se_atten_v2") ||
            node_is_true(node_get(descriptor, "smooth_type_embedding")) ||
            !node_is_integer(node_get(descriptor, "attn_layer"), 0, 0));
}

// The types and the bias of such a graph are still of use, so these fail only when a network is
// loaded that has the setting.
static bool add_refusals(GraphReader *reader, bool is_se_atten) {
    return refuse(reader, "compress",
                  "a compressed graph has lost its embedding nets, and its "
                  "tables are not implemented; give the graph from before dp compress") &&
           refuse(reader, "use_srtab", "not implemented for TensorFlow graphs") &&
           (!is_se_atten || !excludes_with_attention_or_smoothing(reader->descriptor) ||
            refuse(reader, "descriptor.exclude_types",
                   "not implemented for TensorFlow graphs with attention or smoothing"));
}

static bool read_settings(GraphReader *reader) {
    ModelFile *file = reader->file;
    const Node *script = node_get(reader->constants, "train_attr/training_script");
    if (!node_is(script, NODE_TEXT))
        return FAIL(reader->error,
                    "the graph does not record its training input, as DeePMD-kit's do since 2.0");
    Node *input = json_tree_parse(script->text, strlen(script->text), &file->arena, reader->error);
    if (!input)
        return FAIL_IN(reader->error, "train_attr/training_script");
    file->settings = node_get(input, "model");
    reader->descriptor = node_get(file->settings, "descriptor");
    const Node *types = node_get(file->settings, "type_map"),
               *kind = node_get(reader->descriptor, "type");
    const Node *fitting = node_get(file->settings, "fitting_net"),
               *widths = node_get(fitting, "neuron");
    if (!node_is(types, NODE_LIST) || types->count > MAX_TYPES)
        return FAIL(reader->error, "the graph's training input has no type_map");
    reader->types = types->count;
    reader->hidden_layers = node_is(widths, NODE_LIST) ? widths->count : 0;
    bool is_se_atten =
        node_says(kind, "se_atten") || node_says(kind, "se_atten_v2") || node_says(kind, "dpa1");
    return adapt_presets(reader, fitting) && (!is_se_atten || adapt_attention(reader)) &&
           add_conventions(reader) && add_refusals(reader, is_se_atten);
}

bool graph_model_read(ModelFile *file, Error *error) {
    Blob bytes;
    bytes.data = file_read_all(file->path, MAX_GRAPH_BYTES, &file->arena, &bytes.size, error);
    GraphReader reader = {.file = file,
                          .constants =
                              bytes.data ? graph_def_read(bytes, &file->arena, error) : NULL,
                          .error = error};
    return reader.constants && read_settings(&reader) &&
           graph_tensors_add(file, reader.constants, reader.types, reader.hidden_layers, error);
}
