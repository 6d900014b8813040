// The descriptors of Deep Potential - Smooth Edition: se_e2_a, se_e2_r, se_e3 and se_e3_tebd.
//
// L. Zhang, J. Han, H. Wang, W. Saidi, R. Car and W. E, "End-to-end symmetry preserving
// inter-atomic potential energy model for finite and extended systems", NeurIPS 31 (2018). For
// se_e3: X. Wang, Y. Wang, L. Zhang, F. Dai and H. Wang, Nucl. Fusion 62, 126013 (2022).
//
// For one atom, R has a row (s_j, h_j) for each of its N slots (layers/environment.h), and G is an
// embedding net (layers/embedding.h). The features D are:
//
//   se_e2_a      M = R'G(s) / N,  D = the first axis_neuron columns of M'M
//   se_e2_r      D = sum over j of G(s_j) / N / 5
//   se_e3        D = sum over j, k of t_jk G(t_jk) / (N_j N_k),  t_jk = h_j . h_k
//   se_e3_tebd   the same over N^2, and then the atom's type vector
//
// In the first three each type has its own slots, N_j of them for the type of j, and the types
// choose among several nets G. se_e3 counts each two types in one order only. In se_e3_tebd all
// types share the slots and one net, which also takes their type vectors.
//
// This file reads the settings; two_body.c and three_body.c compute.
#include "models/descriptors/concat.h"
#include "models/descriptors/registry.h"
#include "models/descriptors/three_body.h"
#include "models/descriptors/two_body.h"
#include "models/layers/type_embedding.h"

static const DescriptorBlock BY_TYPE = {SINGLE_BLOCK_KEYS, .by_type = true};
static const DescriptorBlock RADIAL_BY_TYPE = {SINGLE_BLOCK_KEYS, .by_type = true, .radial = true};
static const DescriptorBlock MIXED_TYPES = {SINGLE_BLOCK_KEYS};

static EmbeddingSpec net_for_each_type(const Scope *scope, bool one_side) {
    return (EmbeddingSpec){.mode = TYPES_CHOOSE_NET,
                           .key = one_side ? KEY_NEIGHBOR : KEY_EDGE,
                           .shape = setting_net_shape(scope, "neuron", TWO_BODY_WIDTHS, false)};
}

static Descriptor *load_se_e2_a(const Scope *scope) {
    const bool one_side = setting_flag(scope, "type_one_side", true);
    TwoBodySpec spec = {.environment = environment_spec(scope, &BY_TYPE, EXCLUDE_KEEPING_SLOT),
                        .embedding = net_for_each_type(scope, one_side)};
    if (scope_conventions(scope)->excluded_pairs_have_no_net && !one_side)
        spec.embedding.unused_pairs = spec.environment.excluded_pairs;
    return two_body_load(scope, &spec);
}

const DescriptorKind DESCRIPTOR_SE_E2_A = {
    .names = {"se_e2_a", "se_a"}, .load = load_se_e2_a, .blocks = &BY_TYPE, .block_count = 1};

// DeePMD-kit has one net for each type of neighbour, whatever type_one_side says.
static Descriptor *load_se_e2_r(const Scope *scope) {
    settings_ignore(scope, "type_one_side");
    TwoBodySpec spec = {.environment =
                            environment_spec(scope, &RADIAL_BY_TYPE, EXCLUDE_RADIAL_ONLY),
                        .embedding = net_for_each_type(scope, true)};
    return two_body_load(scope, &spec);
}

const DescriptorKind DESCRIPTOR_SE_E2_R = {.names = {"se_e2_r", "se_r"},
                                           .load = load_se_e2_r,
                                           .blocks = &RADIAL_BY_TYPE,
                                           .block_count = 1};

static Descriptor *load_se_e3(const Scope *scope) {
    const Integers widths = {.count = 3, .values = (const int[]){24, 48, 96}};
    ThreeBodySpec spec = {
        .environment = environment_spec(scope, &BY_TYPE, EXCLUDE_KEEPING_SLOT),
        .embedding = {.mode = TYPES_CHOOSE_NET,
                      .shape = setting_net_shape(scope, "neuron", widths, false)}};
    return three_body_load(scope, &spec);
}

const DescriptorKind DESCRIPTOR_SE_E3 = {.names = {"se_e3", "se_at", "se_a_3be", "se_t"},
                                         .load = load_se_e3,
                                         .blocks = &BY_TYPE,
                                         .block_count = 1};

static Descriptor *load_se_e3_tebd(const Scope *scope) {
    HostMatrix vectors =
        type_embedding_load(scope, setting_integer(scope, "tebd_dim", 8, 1, MAX_WIDTH));
    ThreeBodySpec spec = {
        .environment = environment_spec(scope, &MIXED_TYPES, EXCLUDE_KEEPING_SLOT),
        .embedding = {.mode = setting_type_input_mode(scope),
                      .shape = setting_net_shape(scope, "neuron", THREE_BODY_WIDTHS, false),
                      .type_vectors = vectors},
        .smooth = setting_flag(scope, "smooth", true)};
    return descriptor_with_type_vectors(scope, three_body_load(scope, &spec), vectors);
}

const DescriptorKind DESCRIPTOR_SE_E3_TEBD = {
    .names = {"se_e3_tebd"}, .load = load_se_e3_tebd, .blocks = &MIXED_TYPES, .block_count = 1};
