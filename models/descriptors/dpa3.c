// DPA-3: atoms start as their types' vectors, and layers pass messages on edges and angles.
#include "base/util.h"
#include "models/descriptors/repflow.h"
#include "models/layers/environment.h"
#include "models/layers/type_embedding.h"

typedef struct {
    Descriptor base;
    Matrix type_vectors;
    bool outputs_start; // adds the atoms' first vectors to the result
    HostMatrix charges, spins;
    HostLayer charge_spin_mix;
    Environment environment, near_environment;
    bool starts_from_distance;
    Layer edge_embedding, angle_embedding;
    RepflowShape shape;
    Repflow *layers;
} Dpa3;

typedef struct {
    Matrix frame_vectors;       // of charge and spin; may be absent
    Matrix nodes[2], offers[2]; // a stage reads one and writes the other
    RepflowEdges blocks[];
} State;

static Matrix embed_charge_spin(const Dpa3 *self, Stream *stream, const Pass *pass) {
    const size_t width = self->shape.node;
    double *both = stream_host(stream, NULL, 2 * width, sizeof *both);
    double *vectors = stream_host(stream, NULL, pass->frames * width, sizeof *vectors);
    for (size_t frame = 0; vectors && frame < (size_t)pass->frames; frame++) {
        size_t charge = (int)pass->charge_spin[2 * frame] - LOWEST_CHARGE;
        size_t spin = (int)pass->charge_spin[2 * frame + 1];
        memcpy(both, self->charges.data + charge * width, width * sizeof *both);
        memcpy(both + width, self->spins.data + spin * width, width * sizeof *both);
        host_layer_run(&self->charge_spin_mix, both, vectors + frame * width);
    }
    return stream_upload_matrix(stream, pass->pool, vectors, pass->frames, self->shape.node);
}

static void *begin(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    const Dpa3 *self = (const Dpa3 *)descriptor;
    const RepflowShape *shape = &self->shape;
    State *state =
        stream_host(stream, pass->pool, 1, sizeof *state + pass->blocks * sizeof(RepflowEdges));
    if (!state)
        return NULL;
    state->frame_vectors =
        descriptor->takes_charge_spin ? embed_charge_spin(self, stream, pass) : (Matrix){0};
    for (int i = 0; i < 2; i++) {
        state->nodes[i] = stream_matrix(stream, pass->pool, pass->atoms, shape->node);
        state->offers[i] = stream_matrix(stream, pass->pool, pass->atoms,
                                         shape->heads * shape->node + shape->edge);
    }
    return state;
}

static void start_atoms(const Dpa3 *self, const State *state, Stream *stream, const Block *block,
                        Activation activation, Matrix out) {
    const int32_t *frames = block->pass->cells.atom_frame + block->first_atom;
    run_dense(stream, &(Dense){.addends = {block_types(block, self->type_vectors),
                                           rows_indexed(state->frame_vectors, frames, 0)},
                               .activation = activation,
                               .out = rows_of(out)});
}

static void start_angles(const Dpa3 *self, Stream *stream, Block *block, RepflowEdges *edges) {
    MemoryPool *pool = block->pass->pool;
    edges->near = environment_graph(&self->near_environment, stream, pool, block);
    const Graph *near = &edges->near;
    const Graph *all = &edges->graph;
    int32_t *places = stream_host(stream, NULL, near->edges, sizeof *places);
    int32_t *reverse = stream_host(stream, NULL, all->edges, sizeof *reverse);
    for (int centre = 0; reverse && centre < block->atoms; centre++)
        for (int i = 0; i < graph_degree(all, centre); i++) {
            const int edge = all->host_first[centre] + i, own = near->host_first[centre] + i;
            reverse[edge] = i < graph_degree(near, centre) ? own + 1 : 0;
            if (reverse[edge])
                places[own] = edge;
        }
    edges->near_edge = stream_upload(stream, pool, places, near->edges, sizeof *places);
    edges->edge_near = stream_upload(stream, pool, reverse, all->edges, sizeof *reverse);
    edges->angles = stream_matrix(stream, pool, graph_count_pairs(stream, near), self->shape.angle);
    int done = 0;
    for (SliceIterator s = {.graph = near, .paired = near, .pair_floats = PAIR_FLOATS};
         next_slice(stream, &s);) {
        Pairs pairs = graph_pairs(stream, &s.slice, EDGE_VECTOR, false);
        layer_run(stream, &self->angle_embedding, pairs.dots,
                  matrix_rows(edges->angles, done, pairs.dots.rows));
        done += pairs.dots.rows;
    }
}

static void start_edges(const Dpa3 *self, Stream *stream, Block *block, RepflowEdges *edges) {
    MemoryPool *pool = block->pass->pool;
    *edges = (RepflowEdges){.graph = environment_graph(&self->environment, stream, pool, block)};
    edges->edges = stream_matrix(stream, pool, edges->graph.edges, self->shape.edge);
    layer_run(
        stream, &self->edge_embedding,
        graph_columns(&edges->graph, self->starts_from_distance ? EDGE_DISTANCE : EDGE_RADIAL, 1),
        edges->edges);
    if (self->shape.with_angles && self->layers[0].updates_edges)
        start_angles(self, stream, block, edges);
}

static void run(const Descriptor *descriptor, void *pointer, Stream *stream, Block *block,
                int stage, Matrix out) {
    const Dpa3 *self = (const Dpa3 *)descriptor;
    State *state = pointer;
    const int width = self->shape.node, now = stage % 2, before = 1 - now;
    bool last = stage == descriptor->stages - 1;
    Matrix nodes = last ? matrix_columns(out, 0, width) : block_rows(block, state->nodes[now]);
    if (stage == 1)
        start_edges(self, stream, block, &state->blocks[block->number]);
    if (stage == 0)
        start_atoms(self, state, stream, block, self->shape.activation, nodes);
    else
        repflow_run(&self->layers[stage - 1], stream, &state->blocks[block->number],
                    state->nodes[before], state->offers[before],
                    block_rows(block, state->nodes[before]), nodes);
    if (!last) {
        const Layer *offer = &self->layers[stage].from_neighbor;
        layer_run(stream, offer, nodes,
                  matrix_columns(block_rows(block, state->offers[now]), 0, offer->weights.outputs));
    } else if (self->outputs_start) {
        start_atoms(self, state, stream, block, (Activation){0}, matrix_columns(out, width, width));
    }
}

static void load_charge_spin(Dpa3 *self, const Scope *scope) {
    static const char KEY[] = "default_chg_spin";
    const int width = self->shape.node;
    Node *fallback = setting(scope, KEY);
    self->base.takes_charge_spin = setting_flag(scope, "add_chg_spin_ebd", false);
    if (!self->base.takes_charge_spin)
        return;
    self->charges =
        host_matrix_keep(scope, number_embedding_load(scope, "chg_embedding", CHARGES, width));
    self->spins =
        host_matrix_keep(scope, number_embedding_load(scope, "spin_embedding", SPINS, width));
    HostLayer mix = host_layer_load(scope, "mix_cs_mlp", 2 * width, width, true);
    self->charge_spin_mix =
        (HostLayer){host_matrix_keep(scope, mix.matrix), host_matrix_keep(scope, mix.bias),
                    .activation = self->shape.activation};
    self->base.default_charge_spin = fallback ? setting_numbers(scope, KEY, 2) : NULL;
}

static void load_environments(Dpa3 *self, const Scope *module, const Surroundings *surroundings) {
    const EnvironmentSpec far = {
        "e_rcut",       "e_rcut_smth", "e_sel", 6, 5, 120, .exclusion = EXCLUDE_AS_EMPTY,
        .components = 4};
    const EnvironmentSpec near = {
        "a_rcut",         "a_rcut_smth", "a_sel", 4, 3.5, 20, .exclusion = EXCLUDE_AS_EMPTY,
        .own_reach = true};
    environment_load(&self->environment, module, &far, surroundings);
    environment_load(&self->near_environment, module, &near, surroundings);
    environment_describe(&self->environment, &self->base);
    EdgeRule *edges = &self->environment.rule, *angles = &self->near_environment.rule;
    edges->sorted = angles->sorted = angles->unit_vectors = true;
    angles->search_radius = nextafter(angles->cutoff, 0);
    angles->max_neighbors = MIN(angles->max_neighbors, edges->max_neighbors);
    edges->exponential_switch = setting_flag(module, "use_exp_switch", false);
    angles->exponential_switch = edges->exponential_switch;

    double reduction = setting_number(module, "sel_reduce_factor", 10, 1e-6, 1e9);
    bool dynamic = setting_flag(module, "use_dynamic_sel", false);
    self->shape.edge_count = edges->slots / (dynamic ? reduction : 1);
    self->shape.angle_count = angles->slots / (dynamic ? reduction : 1);
}

static void load_layers(Dpa3 *self, const Scope *module) {
    Stream *stream = scope_stream(module);
    const RepflowShape *shape = &self->shape;
    self->starts_from_distance = setting_flag(module, "edge_init_use_dist", false);
    HostLayer edge = host_layer_load(module, "edge_embd", 1, shape->edge, true);
    edge.activation = self->starts_from_distance ? (Activation){0} : shape->activation;
    self->edge_embedding = layer_upload(module, edge);
    HostLayer angle = host_layer_load(module, "angle_embd", 1, shape->angle, false);
    angle.matrix = host_matrix_scaled(stream, angle.matrix, (1 - 1e-6) / sqrt(M_PI));
    self->angle_embedding = layer_upload(module, angle);
    const RepflowStart none = {0}, start = {self->starts_from_distance ? edge : none.edges, angle};

    int count = setting_integer(module, "nlayers", 6, 0, MAX_LAYERS);
    self->base.stages = 1 + count;
    self->layers = scope_keep(module, count, sizeof *self->layers);
    for (int i = 0; i < count && !stream->failed; i++) {
        PoolMark mark = stream_mark(stream);
        Scope layer = scope_module(module, "layers.%d", i);
        self->layers[i] =
            repflow_load(&layer, shape, i == 0 && !shape->sequential ? start : none, count - 1 - i);
        stream_rewind(stream, mark);
    }
}

Descriptor *dpa3_load(const Scope *scope) {
    Scope section = scope_section(scope, "repflow");
    Scope module = scope_module(&section, "repflows");
    Surroundings surroundings = surroundings_load(scope);
    Dpa3 *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (Dpa3){.base = {.begin = begin, .run = run},
                   .outputs_start = setting_flag(scope, "concat_output_tebd", false),
                   .shape = repflow_shape(&section)};
    self->shape.activation = setting_activation(scope, "silu");
    self->base.width = self->shape.node * (1 + self->outputs_start);
    self->type_vectors = host_matrix_upload(scope, type_embedding_load(scope, self->shape.node));
    load_charge_spin(self, scope);
    load_environments(self, &module, &surroundings);
    load_layers(self, &module);
    self->base.atom_floats +=
        16 * self->shape.node + environment_degree(&self->environment) * self->shape.edge +
        pow(environment_degree(&self->near_environment), 2) * self->shape.angle;
    settings_ignore(scope, "use_loc_mapping");
    settings_finish(&section);
    return &self->base;
}
