// The settings of the descriptors that are one block: se_e2_a, se_e2_r, se_e3, se_e3_tebd, DPA-1.
#include "models/descriptors/three_body.h"
#include "models/descriptors/two_body.h"
#include "models/layers/type_embedding.h"

static EnvironmentSpec environment_spec(bool slots_by_type) {
    return (EnvironmentSpec){"rcut",
                             "rcut_smth",
                             "sel",
                             .cutoff = NAN,
                             .smooth_from = NAN,
                             .slots_by_type = slots_by_type,
                             .exclusion = EXCLUDE_AS_ZERO,
                             .components = 4};
}

static TwoBodySpec net_for_each_type(const Scope *scope, bool one_side) {
    return (TwoBodySpec){
        .environment = environment_spec(true),
        .surroundings = surroundings_load(scope),
        .embedding = {.use = TYPES_CHOOSE_NET,
                      .key = one_side ? KEY_NEIGHBOR : KEY_EDGE,
                      .shape = setting_net_shape(scope, "neuron", TWO_BODY_WIDTHS, false)}};
}

Descriptor *se_e2_a_load(const Scope *scope) {
    TwoBodySpec spec = net_for_each_type(scope, setting_flag(scope, "type_one_side", true));
    if (scope_conventions(scope)->excluded_pairs_have_no_net && spec.embedding.key == KEY_EDGE)
        spec.embedding.idle_pairs = spec.surroundings.excluded_pairs;
    return two_body_load(scope, &spec);
}

// DeePMD-kit's PyTorch version has one net for each type of neighbour, whatever type_one_side says.
Descriptor *se_e2_r_load(const Scope *scope) {
    settings_ignore(scope, "type_one_side");
    TwoBodySpec spec = net_for_each_type(scope, true);
    spec.environment.components = 1;
    spec.environment.exclusion = EXCLUDE_AS_BLANK;
    return two_body_load(scope, &spec);
}

Descriptor *se_e3_load(const Scope *scope) {
    const Integers widths = {3, (const int[]){24, 48, 96}};
    ThreeBodySpec spec = {
        .environment = environment_spec(true),
        .surroundings = surroundings_load(scope),
        .embedding = {.use = TYPES_CHOOSE_NET,
                      .shape = setting_net_shape(scope, "neuron", widths, false)}};
    return three_body_load(scope, &spec);
}

Descriptor *se_e3_tebd_load(const Scope *scope) {
    HostMatrix vectors =
        type_embedding_load(scope, setting_integer(scope, "tebd_dim", 8, 1, MAX_WIDTH));
    ThreeBodySpec spec = {
        .environment = environment_spec(false),
        .surroundings = surroundings_load(scope),
        .embedding = {.use = setting_type_use(scope),
                      .shape = setting_net_shape(scope, "neuron", THREE_BODY_WIDTHS, false),
                      .type_vectors = vectors},
        .smooth = setting_flag(scope, "smooth", true)};
    return with_type_vectors(scope, three_body_load(scope, &spec), vectors, true);
}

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

static Descriptor *load_attention(const Scope *scope, TypeUse use, bool smooth) {
    if (setting_integer(scope, "lmax", 1, 0, 1000) != 1)
        setting_not_implemented(scope, "lmax", "values above 1 are not implemented");
    HostMatrix vectors =
        type_embedding_load(scope, setting_integer(scope, "tebd_dim", 8, 1, MAX_WIDTH));
    TwoBodySpec spec = {
        .environment = environment_spec(false),
        .embedding = {.use = use,
                      .key = setting_flag(scope, "type_one_side", false) ? KEY_NEIGHBOR : KEY_EDGE,
                      .shape = setting_net_shape(scope, "neuron", TWO_BODY_WIDTHS, false),
                      .type_vectors = vectors},
        .smooth = smooth,
        .attention = attention_spec(scope)};
    spec.surroundings = surroundings_load(scope);
    return with_type_vectors(scope, two_body_load(scope, &spec), vectors, true);
}

Descriptor *dpa1_load(const Scope *scope) {
    bool gated = setting_type_use(scope) == TYPES_AS_GATE;
    gated = setting_flag(scope, "stripped_type_embedding", gated);
    return load_attention(scope, gated ? TYPES_AS_GATE : TYPES_AS_INPUT,
                          setting_flag(scope, "smooth_type_embedding", true));
}

Descriptor *dpa1_v2_load(const Scope *scope) {
    return load_attention(scope, TYPES_AS_GATE, true);
}
