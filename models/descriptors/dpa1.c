// DPA-1, which DeePMD-kit also calls se_atten.
//
// D. Zhang, H. Bi, F.-Z. Dai, W. Jiang, X. Liu, L. Zhang and H. Wang, "Pretraining of
// attention-based deep learning potential model for molecular simulation", npj Comput. Mater. 10,
// 94 (2024).
//
// It is se_e2_a (se_descriptors.c) with one embedding net and one set of N slots for all types, and
// with attention among the neighbours j of atom i:
//
//   G_j = G(s_j, type vectors of j and i)      layers/embedding.h
//   G <- attention(G), attn_layer times        layers/edge_attention.h
//   M = R'G / N
//   D = the first axis_neuron columns of M'M, and then the type vector of i
//
// This file reads the settings; two_body.c computes.
#include "models/descriptors/concat.h"
#include "models/descriptors/registry.h"
#include "models/descriptors/two_body.h"
#include "models/layers/type_embedding.h"

static const DescriptorBlock BLOCK = {SINGLE_BLOCK_KEYS};

static AttentionSpec attention_spec(const Scope *scope) {
    AttentionSpec spec = {.layers = setting_integer(scope, "attn_layer", 2, 0, MAX_LAYERS),
                          .width = setting_integer(scope, "attn", 128, 0, MAX_WIDTH),
                          .normalize = setting_flag(scope, "normalize", true),
                          .with_directions = setting_flag(scope, "attn_dotr", true),
                          .least_length = scope_conventions(scope)->least_length,
                          .norm_epsilon = setting_number(scope, "ln_eps", 1e-5, 0, 1e3)};
    if (spec.layers > 0 && spec.width == 0)
        setting_fail(scope, "attn", "expected at least 1");
    double factor = setting_number(scope, "scaling_factor", 1, 1e-9, 1e9);
    spec.scale =
        setting_number(scope, "temperature", 1 / sqrt(fmax(spec.width, 1) * factor), -1e9, 1e9);
    if (setting_flag(scope, "attn_mask", false))
        setting_not_implemented(scope, "attn_mask", "this option is not implemented");
    settings_ignore(scope, "trainable_ln");
    return spec;
}

static Descriptor *load(const Scope *scope, TypeInputMode mode, bool smooth) {
    if (setting_integer(scope, "lmax", 1, 0, 1000) != 1)
        setting_not_implemented(scope, "lmax", "values above 1 are not implemented");
    HostMatrix vectors =
        type_embedding_load(scope, setting_integer(scope, "tebd_dim", 8, 1, MAX_WIDTH));
    TwoBodySpec spec = {
        .embedding = {.mode = mode,
                      .key = setting_flag(scope, "type_one_side", false) ? KEY_NEIGHBOR : KEY_EDGE,
                      .shape = setting_net_shape(scope, "neuron", TWO_BODY_WIDTHS, false),
                      .type_vectors = vectors},
        .smooth = smooth,
        .attention = attention_spec(scope)};
    spec.environment = environment_spec(scope, &BLOCK, EXCLUDE_KEEPING_SLOT);
    return descriptor_with_type_vectors(scope, two_body_load(scope, &spec), vectors);
}

// stripped_type_embedding is the older way to say tebd_input_mode, and wins.
static Descriptor *load_dpa1(const Scope *scope) {
    bool gated = setting_type_input_mode(scope) == TYPES_AS_GATE;
    gated = setting_flag(scope, "stripped_type_embedding", gated);
    return load(scope, gated ? TYPES_AS_GATE : TYPES_AS_INPUT,
                setting_flag(scope, "smooth_type_embedding", true));
}

const DescriptorKind DESCRIPTOR_DPA1 = {
    .names = {"dpa1", "se_atten"}, .load = load_dpa1, .blocks = &BLOCK, .block_count = 1};

// DPA-1 that is always "strip", and smooth.
static Descriptor *load_se_atten_v2(const Scope *scope) {
    return load(scope, TYPES_AS_GATE, true);
}

const DescriptorKind DESCRIPTOR_SE_ATTEN_V2 = {
    .names = {"se_atten_v2"}, .load = load_se_atten_v2, .blocks = &BLOCK, .block_count = 1};
