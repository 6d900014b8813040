// DPA-2: a two-body and perhaps a three-body block start the atoms off; layers then pass messages.
#include "base/util.h"
#include "models/descriptors/repformer.h"
#include "models/descriptors/three_body.h"
#include "models/descriptors/two_body.h"
#include "models/layers/type_embedding.h"

typedef struct {
    Descriptor base;
    Descriptor *start;
    Layer transform;
    Matrix type_addends; // may be absent
    Environment environment;
    bool direct_distance;
    Layer g2_embedding;
    const float *h2_scale;
    RepformerShape shape;
    Repformer *layers;
} Dpa2;

typedef struct {
    void *start;
    Matrix g1[2]; // a stage reads one and writes the other
    RepformerEdges blocks[];
} State;

static void *begin(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    Dpa2 *self = (Dpa2 *)descriptor;
    State *state =
        stream_host(stream, pass->pool, 1, sizeof *state + pass->blocks * sizeof(RepformerEdges));
    if (!state)
        return NULL;
    state->start = self->start->begin(self->start, stream, pass);
    for (int i = 0; i < 2; i++)
        state->g1[i] = stream_matrix(stream, pass->pool, pass->atoms, self->shape.g1);
    return state;
}

static void start_atoms(const Dpa2 *self, State *state, Stream *stream, Block *block, Matrix out) {
    Matrix features = stream_matrix(stream, NULL, block->atoms, self->start->width);
    self->start->run(self->start, state->start, stream, block, 0, features);
    Dense dense = layer_dense(&self->transform, features, out);
    dense.addends[0] = block_types(block, self->type_addends);
    run_dense(stream, &dense);
}

static void start_edges(const Dpa2 *self, Stream *stream, Block *block, RepformerEdges *edges) {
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

static void run(const Descriptor *descriptor, void *pointer, Stream *stream, Block *block,
                int stage, Matrix out) {
    const Dpa2 *self = (const Dpa2 *)descriptor;
    State *state = pointer;
    if (stage < descriptor->stages - 1)
        out = block_rows(block, state->g1[stage % 2]);
    if (stage == 0) {
        start_atoms(self, state, stream, block, out);
        return;
    }
    RepformerEdges *edges = &state->blocks[block->number];
    if (stage == 1)
        start_edges(self, stream, block, edges);
    Matrix g1 = state->g1[(stage - 1) % 2];
    repformer_run(&self->layers[stage - 1], stream, edges, g1, block_rows(block, g1), out);
}

static Descriptor *load_start(const Scope *section, const Surroundings *surroundings,
                              HostMatrix vectors, bool smooth) {
    TwoBodySpec two = {
        .environment = {"rcut", "rcut_smth", "nsel", NAN, NAN, .exclusion = EXCLUDE_AS_ZERO,
                        .own_reach = true, .components = 4},
        .surroundings = *surroundings,
        .embedding = {.use = setting_type_use(section),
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

    ThreeBodySpec three = {
        .environment = {"three_body_rcut", "three_body_rcut_smth", "three_body_sel", 4, 0.5, 40,
                        .exclusion = EXCLUDE_AS_ZERO, .own_reach = true, .components = 4},
        .surroundings = *surroundings,
        .embedding = two.embedding,
        .smooth = smooth};
    three.embedding.shape =
        setting_net_shape(section, "three_body_neuron", THREE_BODY_WIDTHS, false);
    module = scope_module(section, "repinit_three_body");
    parts[1] = three_body_load(&module, &three);
    Descriptor *both = descriptors_joined(section, parts, 2);
    if (both) { // DeePMD-kit builds its list for the two-body block alone
        both->cutoff = parts[0]->cutoff;
        both->slots = parts[0]->slots;
    }
    return both;
}

static void load_transform(Dpa2 *self, const Scope *scope, HostMatrix vectors) {
    Stream *stream = scope_stream(scope);
    int inputs = descriptor_features(self->start), outputs = self->shape.g1;
    HostMatrix matrix =
        inputs == outputs
            ? host_matrix_identity(stream, inputs)
            : host_layer_load(scope, "g1_shape_tranform", inputs, outputs, false).matrix;
    self->transform = layer_upload(
        scope, (HostLayer){.matrix = host_matrix_placed(stream, matrix, self->start->places,
                                                        self->start->width),
                           .activation = self->shape.activation});
    if (setting_flag(scope, "add_tebd_to_repinit_out", false)) {
        HostLayer types = host_layer_load(scope, "tebd_transform", vectors.columns, outputs, false);
        self->type_addends =
            host_matrix_upload(scope, host_matrix_product(stream, vectors, types.matrix));
    }
}

static void load_layers(Dpa2 *self, const Scope *section, const Surroundings *surroundings,
                        bool smooth) {
    Stream *stream = scope_stream(section);
    Scope module = scope_module(section, "repformers");
    const EnvironmentSpec spec = {"rcut",
                                  "rcut_smth",
                                  "nsel",
                                  NAN,
                                  NAN,
                                  .exclusion = EXCLUDE_AS_EMPTY,
                                  .own_reach = true,
                                  .components = 4};
    environment_load(&self->environment, &module, &spec, surroundings);
    self->shape = repformer_shape(section);
    self->shape.slots = self->environment.rule.slots;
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

Descriptor *dpa2_load(const Scope *scope) {
    Scope repinit = scope_section(scope, "repinit");
    Scope repformer = scope_section(scope, "repformer");
    Surroundings surroundings = surroundings_load(scope);
    bool smooth = setting_flag(scope, "smooth", true);
    HostMatrix vectors =
        type_embedding_load(scope, setting_integer(&repinit, "tebd_dim", 8, 1, MAX_WIDTH));
    const Environment *earlier = scope->loader->environments;
    Descriptor *start = load_start(&repinit, &surroundings, vectors, smooth);
    Dpa2 *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self =
        (Dpa2){.base = {.cutoff = start->cutoff, .slots = start->slots, .begin = begin, .run = run},
               .start = start};
    load_layers(self, &repformer, &surroundings, smooth);
    load_transform(self, scope, vectors);
    self->base.width = self->shape.g1;
    self->base.atom_floats =
        start->atom_floats + 2 * start->width + 16 * self->shape.g1 +
        environment_degree(&self->environment) * (GRAPH_EDGE_FLOATS + self->shape.g2);
    for (Environment *each = scope->loader->environments; each != earlier; each = each->next)
        each->rule.max_neighbors = MIN(each->rule.max_neighbors, start->slots);
    settings_finish(&repinit);
    settings_finish(&repformer);
    return with_type_vectors(scope, &self->base, vectors, true);
}
