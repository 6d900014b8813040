// DPA-3.
//
// D. Zhang, A. Peng, C. Cai et al., "Graph neural network model for the era of large atomistic
// models", arXiv:2506.01686 (2025).
//
// It keeps a representation n_i of each node (atom), e_ij of each edge, and a_ijk of each angle
// between two edges of one centre. With R_ij the edge's EDGE_RADIAL (layers/environment.h):
//
//   stage 0       n_i = act(type vector of i + the frame's vector of charge and spin, if any)
//   stage 1       e_ij = act(edge_embedding(R_ij)), or edge_embedding(r_ij) with edge_init_use_dist
//                 a_ijk = angle_embedding(ANGLE_SCALE cos of the angle)
//   stages 1...   one repflow layer each (repflow.c) updates n, e and a
//   D_i = the last n_i, and with concat_output_tebd the first, from before its activation
//
// A layer is a stage because it reads the n of neighbours, which other blocks write. Each stage
// also applies the next layer's from_neighbor to its nodes, so that this is done once for each
// atom.
#include "base/util.h"
#include "models/descriptors/registry.h"
#include "models/descriptors/repflow.h"
#include "models/layers/type_embedding.h"

#include <assert.h>
#include <string.h>

// DeePMD-kit shrinks each cosine by 1e-6, to keep it within the domain of acos, and then divides it
// by sqrt(pi). Both factors are folded into the embedding's weights.
#define ANGLE_SCALE ((1 - 1e-6) / sqrt(M_PI))

enum { EDGES, ANGLES };

static const DescriptorBlock BLOCKS[] = {
    [EDGES] = {.section = "repflow",
               .rcut_key = "e_rcut",
               .rcut_smth_key = "e_rcut_smth",
               .sel_key = "e_sel",
               .in_model = {.rcut = 6, .rcut_smth = 5, .sel = 120},
               .in_training_input = NO_DEFAULTS,
               .role = ROLE_EDGES},
    [ANGLES] = {.section = "repflow",
                .rcut_key = "a_rcut",
                .rcut_smth_key = "a_rcut_smth",
                .sel_key = "a_sel",
                .in_model = {.rcut = 4, .rcut_smth = 3.5, .sel = 20},
                .in_training_input = NO_DEFAULTS,
                .role = ROLE_ANGLES},
};

typedef struct {
    Descriptor base;
    Matrix type_vectors;
    bool concat_type_vector;   // concat_output_tebd
    HostMatrix charges, spins; // the embedding of each
    HostLayer charge_spin_mix;
    Environment environment, angle_environment;
    bool edge_init_use_dist;
    Layer edge_embedding, angle_embedding;
    RepflowSettings settings;
    Repflow *layers;
} Dpa3;

typedef struct {
    Matrix frame_vectors;               // of charge and spin; may be absent
    Matrix nodes[2], neighbor_terms[2]; // a stage reads one and writes the other
    RepflowEdges blocks[];
} Dpa3State;

static Matrix embed_charge_spin(const Dpa3 *self, Stream *stream, const Pass *pass) {
    const size_t width = self->settings.node;
    double *both = stream_host(stream, NULL, 2 * width, sizeof *both);
    double *vectors = stream_host(stream, NULL, pass->frames * width, sizeof *vectors);
    for (size_t frame = 0; vectors && frame < (size_t)pass->frames; frame++) {
        size_t charge = (int)pass->charge_spin[2 * frame] - LOWEST_CHARGE;
        size_t spin = (int)pass->charge_spin[2 * frame + 1];
        assert(charge < CHARGES && spin < SPINS); // the forward pass has checked them
        memcpy(both, self->charges.data + charge * width, width * sizeof *both);
        memcpy(both + width, self->spins.data + spin * width, width * sizeof *both);
        host_layer_run(&self->charge_spin_mix, both, vectors + frame * width);
    }
    return stream_upload_matrix(stream, pass->pool, vectors, pass->frames, self->settings.node);
}

static void *start_pass(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    const Dpa3 *self = (const Dpa3 *)descriptor;
    const RepflowSettings *settings = &self->settings;
    Dpa3State *state =
        stream_host(stream, pass->pool, 1, sizeof *state + pass->blocks * sizeof(RepflowEdges));
    if (!state)
        return NULL;
    state->frame_vectors =
        descriptor->takes_charge_spin ? embed_charge_spin(self, stream, pass) : (Matrix){0};
    for (int i = 0; i < 2; i++) {
        state->nodes[i] = stream_matrix(stream, pass->pool, pass->atoms, settings->node);
        state->neighbor_terms[i] = stream_matrix(stream, pass->pool, pass->atoms,
                                                 settings->heads * settings->node + settings->edge);
    }
    return state;
}

static void init_nodes(const Dpa3 *self, const Dpa3State *state, Stream *stream,
                       const AtomBlock *block, Activation activation, Matrix out) {
    const int32_t *frames = block->pass->cells.atom_frame + block->first_atom;
    run_dense(stream, &(Dense){.addends = {block_types(block, self->type_vectors),
                                           rows_indexed(state->frame_vectors, frames, 0)},
                               .activation = activation,
                               .out = rows_of(out)});
}

static void init_angles(const Dpa3 *self, Stream *stream, AtomBlock *block, RepflowEdges *edges) {
    MemoryPool *pool = block->pass->pool;
    edges->angle_graph = environment_graph(&self->angle_environment, stream, pool, block);
    const Graph *angle_graph = &edges->angle_graph;
    const Graph *all = &edges->graph;
    int32_t *edge_numbers = stream_host(stream, NULL, angle_graph->edges, sizeof *edge_numbers);
    int32_t *angle_edge_numbers = stream_host(stream, NULL, all->edges, sizeof *angle_edge_numbers);
    for (int centre = 0; angle_edge_numbers && centre < block->atoms; centre++)
        for (int i = 0; i < graph_degree(all, centre); i++) {
            const int edge = all->host_first[centre] + i, own = angle_graph->host_first[centre] + i;
            angle_edge_numbers[edge] = i < graph_degree(angle_graph, centre) ? own + 1 : 0;
            if (angle_edge_numbers[edge])
                edge_numbers[own] = edge;
        }
    edges->edge_of_angle_edge =
        stream_upload(stream, pool, edge_numbers, angle_graph->edges, sizeof *edge_numbers);
    edges->angle_edge_of_edge =
        stream_upload(stream, pool, angle_edge_numbers, all->edges, sizeof *angle_edge_numbers);
    edges->angles =
        stream_matrix(stream, pool, graph_count_pairs(stream, angle_graph), self->settings.angle);
    int done = 0;
    for (SliceIterator s = {.graph = angle_graph,
                            .paired = angle_graph,
                            .pair_floats = PAIR_FLOATS};
         next_slice(stream, &s);) {
        Pairs pairs = graph_pairs(stream, &s.slice, EDGE_VECTOR, false);
        layer_run(stream, &self->angle_embedding, pairs.dots,
                  matrix_rows(edges->angles, done, pairs.dots.rows));
        done += pairs.dots.rows;
    }
}

static void init_edges(const Dpa3 *self, Stream *stream, AtomBlock *block, RepflowEdges *edges) {
    MemoryPool *pool = block->pass->pool;
    *edges = (RepflowEdges){.graph = environment_graph(&self->environment, stream, pool, block)};
    edges->edges = stream_matrix(stream, pool, edges->graph.edges, self->settings.edge);
    layer_run(
        stream, &self->edge_embedding,
        graph_columns(&edges->graph, self->edge_init_use_dist ? EDGE_DISTANCE : EDGE_RADIAL, 1),
        edges->edges);
    if (self->settings.with_angles && self->layers[0].updates_edges)
        init_angles(self, stream, block, edges);
}

static void run_stage(const Descriptor *descriptor, void *pass_state, Stream *stream,
                      AtomBlock *block, int stage, Matrix out) {
    const Dpa3 *self = (const Dpa3 *)descriptor;
    Dpa3State *state = pass_state;
    const int width = self->settings.node, now = stage % 2, before = 1 - now;
    bool last = stage == descriptor->stages - 1;
    Matrix nodes = last ? matrix_columns(out, 0, width) : block_rows(block, state->nodes[now]);
    if (stage == 1)
        init_edges(self, stream, block, &state->blocks[block->number]);
    if (stage == 0)
        init_nodes(self, state, stream, block, self->settings.activation, nodes);
    else
        repflow_run(&self->layers[stage - 1], stream, &state->blocks[block->number],
                    state->nodes[before], state->neighbor_terms[before],
                    block_rows(block, state->nodes[before]), nodes);
    if (!last) {
        const Layer *from_neighbor = &self->layers[stage].from_neighbor;
        layer_run(stream, from_neighbor, nodes,
                  matrix_columns(block_rows(block, state->neighbor_terms[now]), 0,
                                 from_neighbor->weights.outputs));
    } else if (self->concat_type_vector) {
        init_nodes(self, state, stream, block, (Activation){0}, matrix_columns(out, width, width));
    }
}

static void load_charge_spin(Dpa3 *self, const Scope *scope) {
    static const char KEY[] = "default_chg_spin";
    const int width = self->settings.node;
    Node *fallback = setting(scope, KEY);
    self->base.takes_charge_spin = setting_flag(scope, "add_chg_spin_ebd", false);
    if (!self->base.takes_charge_spin)
        return;
    self->charges =
        host_matrix_keep(scope, number_embedding_load(scope, "chg_embedding", CHARGES, width));
    self->spins =
        host_matrix_keep(scope, number_embedding_load(scope, "spin_embedding", SPINS, width));
    HostLayer mix = host_layer_load(scope, "mix_cs_mlp", 2 * width, width, true);
    self->charge_spin_mix = (HostLayer){.matrix = host_matrix_keep(scope, mix.matrix),
                                        .bias = host_matrix_keep(scope, mix.bias),
                                        .activation = self->settings.activation};
    self->base.default_charge_spin = fallback ? setting_numbers(scope, KEY, 2) : NULL;
}

static void load_environments(Dpa3 *self, const Scope *module, EnvironmentSpec spec) {
    environment_load(&self->environment, module, &spec);
    spec.block = &BLOCKS[ANGLES];
    spec.own_search_radius = spec.unnormalized = true;
    environment_load(&self->angle_environment, module, &spec);
    descriptor_use_environment(&self->base, &self->environment);
    EdgeRule *edges = &self->environment.rule, *angles = &self->angle_environment.rule;
    edges->sorted = angles->sorted = angles->unit_vectors = true;
    angles->search_radius = nextafter(angles->cutoff, 0); // strictly within a_rcut
    angles->max_neighbors = MIN(angles->max_neighbors, edges->max_neighbors);
    edges->exponential_switch = setting_flag(module, "use_exp_switch", false);
    angles->exponential_switch = edges->exponential_switch;

    double reduction = setting_number(module, "sel_reduce_factor", 10, 1e-6, 1e9);
    bool dynamic = setting_flag(module, "use_dynamic_sel", false);
    self->settings.edge_norm = edges->slots / (dynamic ? reduction : 1);
    self->settings.angle_norm = angles->slots / (dynamic ? reduction : 1);
}

static void load_layers(Dpa3 *self, const Scope *module) {
    Stream *stream = scope_stream(module);
    const RepflowSettings *settings = &self->settings;
    self->edge_init_use_dist = setting_flag(module, "edge_init_use_dist", false);
    HostLayer edge = host_layer_load(module, "edge_embd", 1, settings->edge, true);
    edge.activation = self->edge_init_use_dist ? (Activation){0} : settings->activation;
    self->edge_embedding = layer_upload(module, edge);
    HostLayer angle = host_layer_load(module, "angle_embd", 1, settings->angle, false);
    angle.matrix = host_matrix_scaled(stream, angle.matrix, ANGLE_SCALE);
    self->angle_embedding = layer_upload(module, angle);
    const RepflowInitial none = {0},
                         initial = {.edges = self->edge_init_use_dist ? edge : none.edges,
                                    .angles = angle};

    int count = setting_integer(module, "nlayers", 6, 0, MAX_LAYERS);
    self->base.stages = 1 + count;
    self->layers = scope_keep(module, count, sizeof *self->layers);
    for (int i = 0; i < count && !stream->failed; i++) {
        PoolMark mark = stream_mark(stream);
        Scope layer = scope_module(module, "layers.%d", i);
        self->layers[i] = repflow_load(
            &layer, settings, i == 0 && !settings->sequential ? initial : none, count - 1 - i);
        stream_rewind(stream, mark);
    }
}

static Descriptor *load_dpa3(const Scope *scope) {
    Scope section = scope_section(scope, BLOCKS[EDGES].section);
    Scope module = scope_module(&section, "repflows");
    const EnvironmentSpec environment =
        environment_spec(scope, &BLOCKS[EDGES], EXCLUDE_AS_EMPTY_SLOT);
    Dpa3 *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (Dpa3){.base = {.start_pass = start_pass, .run_stage = run_stage},
                   .concat_type_vector = setting_flag(scope, "concat_output_tebd", false),
                   .settings = repflow_settings(&section)};
    self->settings.activation = setting_activation(scope, "silu");
    self->base.width = self->settings.node * (1 + self->concat_type_vector);
    self->type_vectors = host_matrix_upload(scope, type_embedding_load(scope, self->settings.node));
    load_charge_spin(self, scope);
    load_environments(self, &module, environment);
    load_layers(self, &module);
    // 16 rows of nodes are a rough allowance for a layer's temporary values.
    self->base.atom_floats +=
        16 * self->settings.node + environment_degree(&self->environment) * self->settings.edge +
        pow(environment_degree(&self->angle_environment), 2) * self->settings.angle;
    settings_ignore(scope, "use_loc_mapping");
    settings_finish(&section);
    return &self->base;
}

const DescriptorKind DESCRIPTOR_DPA3 = {
    .names = {"dpa3"}, .load = load_dpa3, .blocks = BLOCKS, .block_count = COUNT_OF(BLOCKS)};
