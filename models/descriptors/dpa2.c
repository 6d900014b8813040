// DPA-2.
//
// D. Zhang, X. Liu, X. Zhang et al., "DPA-2: a large atomic model as a multi-task learner",
// npj Comput. Mater. 10, 293 (2024).
//
// `repinit` is DPA-1 without attention (two_body.h), and with use_three_body also se_e3_tebd
// (three_body.h) beside it. The repformer has a shorter cutoff, and its own rows (s_ij, h_ij) of R:
//
//   stage 0       g1_i = act(transform(repinit_i) + type_addends[type of i])
//   stage 1       g2_ij = act(g2_embedding(s_ij)),  h2_ij = h_ij
//   stages 1...   one repformer layer each (repformer.c) updates g1, g2 and h2
//   D_i = the last g1_i, and then the type vector of i
//
// With direct_dist, the distance and the vector, both over rcut, stand for s and h. A layer is a
// stage because it reads the g1 of neighbours, which other blocks write.
#include "base/util.h"
#include "models/descriptors/concat.h"
#include "models/descriptors/registry.h"
#include "models/descriptors/repformer.h"
#include "models/descriptors/three_body.h"
#include "models/descriptors/two_body.h"
#include "models/layers/type_embedding.h"

enum { REPINIT, THREE_BODY, REPFORMER };

#define NSEL_KEYS                                                                                  \
    .rcut_key = "rcut", .rcut_smth_key = "rcut_smth", .sel_key = "nsel", .in_model = NO_DEFAULTS,  \
    .in_training_input = NO_DEFAULTS
#define THREE_BODY_DEFAULTS {.rcut = 4, .rcut_smth = 0.5, .sel = 40}

static const DescriptorBlock BLOCKS[] = {
    [REPINIT] = {.section = "repinit", NSEL_KEYS, .role = ROLE_REPINIT},
    [THREE_BODY] = {.section = "repinit",
                    .rcut_key = "three_body_rcut",
                    .rcut_smth_key = "three_body_rcut_smth",
                    .sel_key = "three_body_sel",
                    .in_model = THREE_BODY_DEFAULTS,
                    .in_training_input = THREE_BODY_DEFAULTS,
                    .role = ROLE_THREE_BODY},
    [REPFORMER] = {.section = "repformer", NSEL_KEYS, .role = ROLE_REPFORMER},
};

typedef struct {
    Descriptor base;
    Descriptor *repinit;
    Layer transform;
    Matrix type_addends;     // with add_tebd_to_repinit_out
    Environment environment; // the repformer's
    bool direct_distance;
    Layer g2_embedding;
    const float *h2_scale;
    RepformerShape shape;
    Repformer *layers;
} Dpa2;

typedef struct {
    void *repinit;
    Matrix g1[2]; // a stage reads one and writes the other
    RepformerEdges blocks[];
} Dpa2State;

static void *start_pass(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    Dpa2 *self = (Dpa2 *)descriptor;
    Dpa2State *state =
        stream_host(stream, pass->pool, 1, sizeof *state + pass->blocks * sizeof(RepformerEdges));
    if (!state)
        return NULL;
    state->repinit = self->repinit->start_pass(self->repinit, stream, pass);
    for (int i = 0; i < 2; i++)
        state->g1[i] = stream_matrix(stream, pass->pool, pass->atoms, self->shape.g1);
    return state;
}

static void init_g1(const Dpa2 *self, Dpa2State *state, Stream *stream, AtomBlock *block,
                    Matrix out) {
    Matrix features = stream_matrix(stream, NULL, block->atoms, self->repinit->width);
    self->repinit->run_stage(self->repinit, state->repinit, stream, block, 0, features);
    Dense dense = layer_dense(&self->transform, features, out);
    dense.addends[0] = block_types(block, self->type_addends);
    run_dense(stream, &dense);
}

static void init_g2_h2(const Dpa2 *self, Stream *stream, AtomBlock *block, RepformerEdges *edges) {
    MemoryPool *pool = block->pass->pool;
    edges->graph = environment_graph(&self->environment, stream, pool, block);
    const Graph *graph = &edges->graph;
    edges->g2 = stream_matrix(stream, pool, graph->edges, self->shape.g2);
    edges->h2 = stream_matrix(stream, pool, graph->edges, 3);
    bool direct = self->direct_distance;
    layer_run(stream, &self->g2_embedding,
              graph_columns(graph, direct ? EDGE_DISTANCE : EDGE_RADIAL, 1), edges->g2);
    run_dense(
        stream,
        &(Dense){.addends = {rows_of(graph_columns(graph, direct ? EDGE_VECTOR : EDGE_ANGULAR, 3))},
                 .column_scale = self->h2_scale,
                 .out = rows_of(edges->h2)});
    repformer_scale(&self->shape, stream, pool, edges);
}

static void run_stage(const Descriptor *descriptor, void *pass_state, Stream *stream,
                      AtomBlock *block, int stage, Matrix out) {
    const Dpa2 *self = (const Dpa2 *)descriptor;
    Dpa2State *state = pass_state;
    if (stage < descriptor->stages - 1)
        out = block_rows(block, state->g1[stage % 2]);
    if (stage == 0) {
        init_g1(self, state, stream, block, out);
        return;
    }
    RepformerEdges *edges = &state->blocks[block->number];
    if (stage == 1)
        init_g2_h2(self, stream, block, edges);
    Matrix g1 = state->g1[(stage - 1) % 2];
    repformer_run(&self->layers[stage - 1], stream, edges, g1, block_rows(block, g1), out);
}

static Descriptor *load_repinit(const Scope *section, EnvironmentSpec environment,
                                HostMatrix vectors, bool smooth) {
    TwoBodySpec two = {
        .environment = environment,
        .embedding = {.mode = setting_type_input_mode(section),
                      .key =
                          setting_flag(section, "type_one_side", false) ? KEY_NEIGHBOR : KEY_EDGE,
                      .shape = setting_net_shape(section, "neuron", TWO_BODY_WIDTHS, false),
                      .type_vectors = vectors},
        .smooth = smooth};
    Scope module = scope_module(section, "repinit");
    Descriptor *parts[2] = {two_body_load(&module, &two)};
    settings_ignore(section, "set_davg_zero three_body_neuron three_body_sel three_body_rcut "
                             "three_body_rcut_smth");
    if (!setting_flag(section, "use_three_body", false) || !parts[0])
        return parts[0];

    environment.block = &BLOCKS[THREE_BODY];
    ThreeBodySpec three = {
        .environment = environment, .embedding = two.embedding, .smooth = smooth};
    three.embedding.shape =
        setting_net_shape(section, "three_body_neuron", THREE_BODY_WIDTHS, false);
    module = scope_module(section, "repinit_three_body");
    parts[1] = three_body_load(&module, &three);
    Descriptor *both = descriptors_concat(section, parts, 2);
    if (both) { // DeePMD-kit builds its list for the two-body block alone
        both->cutoff = parts[0]->cutoff;
        both->slots = parts[0]->slots;
    }
    return both;
}

// "tranform" is how DeePMD-kit spells the tensor's name.
static void load_transform(Dpa2 *self, const Scope *scope, HostMatrix vectors) {
    Stream *stream = scope_stream(scope);
    int inputs = descriptor_features(self->repinit), outputs = self->shape.g1;
    HostMatrix matrix =
        inputs == outputs
            ? host_matrix_identity(stream, inputs)
            : host_layer_load(scope, "g1_shape_tranform", inputs, outputs, false).matrix;
    self->transform = layer_upload(
        scope,
        (HostLayer){.matrix = host_matrix_scatter_rows(
                        stream, matrix, self->repinit->feature_columns, self->repinit->width),
                    .activation = self->shape.activation});
    if (setting_flag(scope, "add_tebd_to_repinit_out", false)) {
        HostLayer types = host_layer_load(scope, "tebd_transform", vectors.columns, outputs, false);
        self->type_addends =
            host_matrix_upload(scope, host_matrix_product(stream, vectors, types.matrix));
    }
}

static void load_layers(Dpa2 *self, const Scope *section, EnvironmentSpec environment,
                        bool smooth) {
    Stream *stream = scope_stream(section);
    Scope module = scope_module(section, "repformers");
    environment.block = &BLOCKS[REPFORMER];
    environment.exclusion = EXCLUDE_AS_EMPTY_SLOT;
    environment_load(&self->environment, &module, &environment);
    self->shape = repformer_shape(section);
    self->shape.slots = self->environment.sel;
    self->shape.smooth = smooth;

    self->direct_distance = setting_flag(section, "direct_dist", false);
    double scale = self->direct_distance ? 1 / self->environment.rule.cutoff : 1;
    HostLayer embedding = host_layer_load(&module, "g2_embd", 1, self->shape.g2, true);
    embedding.matrix = host_matrix_scaled(stream, embedding.matrix, scale);
    embedding.activation = self->shape.activation;
    self->g2_embedding = layer_upload(section, embedding);
    self->h2_scale = host_matrix_upload(section, host_matrix_filled(stream, 1, 3, scale)).data;

    int count = setting_integer(section, "nlayers", 3, 0, MAX_LAYERS);
    self->base.stages = 1 + count;
    self->layers = scope_keep(section, count, sizeof *self->layers);
    for (int i = 0; i < count && !stream->failed; i++) {
        PoolMark mark = stream_mark(stream);
        Scope layer = scope_module(&module, "layers.%d", i);
        self->layers[i] = repformer_load(&layer, &self->shape, i == count - 1);
        stream_rewind(stream, mark);
    }
}

static Descriptor *load_dpa2(const Scope *scope) {
    Scope repinit_section = scope_section(scope, BLOCKS[REPINIT].section);
    Scope repformer_section = scope_section(scope, BLOCKS[REPFORMER].section);
    EnvironmentSpec environment = environment_spec(scope, &BLOCKS[REPINIT], EXCLUDE_KEEPING_SLOT);
    environment.own_search_radius = true;
    bool smooth = setting_flag(scope, "smooth", true);
    HostMatrix vectors =
        type_embedding_load(scope, setting_integer(&repinit_section, "tebd_dim", 8, 1, MAX_WIDTH));
    const Environment *earlier = scope->loader->environments;
    Descriptor *repinit = load_repinit(&repinit_section, environment, vectors, smooth);
    Dpa2 *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (Dpa2){.base = {.cutoff = repinit->cutoff,
                            .slots = repinit->slots,
                            .start_pass = start_pass,
                            .run_stage = run_stage},
                   .repinit = repinit};
    load_layers(self, &repformer_section, environment, smooth);
    load_transform(self, scope, vectors);
    self->base.width = self->shape.g1;
    // 16 rows of g1 are a rough allowance for a layer's temporary values.
    self->base.atom_floats =
        repinit->atom_floats + 2 * repinit->width + 16 * self->shape.g1 +
        environment_degree(&self->environment) * (GRAPH_EDGE_FLOATS + self->shape.g2);
    // DeePMD-kit cuts the lists of all three blocks from repinit's.
    for (Environment *each = scope->loader->environments; each != earlier; each = each->next)
        each->rule.max_neighbors = MIN(each->rule.max_neighbors, repinit->slots);
    settings_finish(&repinit_section);
    settings_finish(&repformer_section);
    return descriptor_with_type_vectors(scope, &self->base, vectors);
}

const DescriptorKind DESCRIPTOR_DPA2 = {
    .names = {"dpa2"}, .load = load_dpa2, .blocks = BLOCKS, .block_count = COUNT_OF(BLOCKS)};
