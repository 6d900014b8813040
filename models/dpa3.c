// DPA-3: atoms start as their types' vectors, and layers pass messages on edges and angles.
#include "base/util.h"
#include "models/environment.h"
#include "models/repflow.h"
#include "models/type_embedding.h"

typedef struct {
    Descriptor base;
    Matrix type_vectors;
    bool outputs_start; // adds the atoms' first vectors to the result
    Values charges, spins;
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

static Matrix embed_charge_spin(const Dpa3 *self, Lane *lane, const Pass *pass) {
    const size_t width = self->shape.node;
    double *both = lane_host(lane, NULL, 2 * width, sizeof *both);
    double *vectors = lane_host(lane, NULL, pass->frames * width, sizeof *vectors);
    for (size_t frame = 0; vectors && frame < (size_t)pass->frames; frame++) {
        size_t charge = (int)pass->charge_spin[2 * frame] - LOWEST_CHARGE;
        size_t spin = (int)pass->charge_spin[2 * frame + 1];
        memcpy(both, self->charges.data + charge * width, width * sizeof *both);
        memcpy(both + width, self->spins.data + spin * width, width * sizeof *both);
        host_layer_run(&self->charge_spin_mix, both, vectors + frame * width);
    }
    return lane_upload_matrix(lane, pass->store, vectors, pass->frames, self->shape.node);
}

static void *begin(Descriptor *descriptor, Lane *lane, const Pass *pass) {
    const Dpa3 *self = (const Dpa3 *)descriptor;
    const RepflowShape *shape = &self->shape;
    State *state =
        lane_host(lane, pass->store, 1, sizeof *state + pass->blocks * sizeof(RepflowEdges));
    if (!state)
        return NULL;
    state->frame_vectors =
        descriptor->takes_charge_spin ? embed_charge_spin(self, lane, pass) : (Matrix){0};
    for (int i = 0; i < 2; i++) {
        state->nodes[i] = lane_matrix(lane, pass->store, pass->atoms, shape->node);
        state->offers[i] =
            lane_matrix(lane, pass->store, pass->atoms, shape->heads * shape->node + shape->edge);
    }
    return state;
}

static void start_atoms(const Dpa3 *self, const State *state, Lane *lane, const Block *block,
                        Activation activation, Matrix out) {
    const int32_t *frames = block->pass->cells.atom_frame + block->first_atom;
    run_dense(lane, &(Dense){.addends = {block_types(block, self->type_vectors),
                                         rows_picked(state->frame_vectors, frames, 0)},
                             .activation = activation,
                             .out = rows_of(out)});
}

static void start_angles(const Dpa3 *self, Lane *lane, Block *block, RepflowEdges *edges) {
    Store *store = block->pass->store;
    edges->near = environment_graph(&self->near_environment, lane, store, block);
    const Graph *near = &edges->near;
    const Graph *all = &edges->graph;
    int32_t *places = lane_host(lane, NULL, near->edges, sizeof *places);
    int32_t *reverse = lane_host(lane, NULL, all->edges, sizeof *reverse);
    for (int centre = 0; reverse && centre < block->atoms; centre++)
        for (int i = 0; i < graph_degree(all, centre); i++) {
            const int edge = all->host_first[centre] + i, own = near->host_first[centre] + i;
            reverse[edge] = i < graph_degree(near, centre) ? own + 1 : 0;
            if (reverse[edge])
                places[own] = edge;
        }
    edges->near_edge = lane_upload(lane, store, places, near->edges, sizeof *places);
    edges->edge_near = lane_upload(lane, store, reverse, all->edges, sizeof *reverse);
    edges->angles = lane_matrix(lane, store, graph_count_pairs(lane, near), self->shape.angle);
    int done = 0;
    for (Slicer s = {.graph = near, .paired = near, .pair_floats = PAIR_FLOATS};
         next_slice(lane, &s);) {
        Pairs pairs = graph_pairs(lane, &s.slice, EDGE_VECTOR, false);
        layer_run(lane, &self->angle_embedding, pairs.dots,
                  matrix_rows(edges->angles, done, pairs.dots.rows));
        done += pairs.dots.rows;
    }
}

static void start_edges(const Dpa3 *self, Lane *lane, Block *block, RepflowEdges *edges) {
    Store *store = block->pass->store;
    *edges = (RepflowEdges){.graph = environment_graph(&self->environment, lane, store, block)};
    edges->edges = lane_matrix(lane, store, edges->graph.edges, self->shape.edge);
    layer_run(
        lane, &self->edge_embedding,
        graph_columns(&edges->graph, self->starts_from_distance ? EDGE_DISTANCE : EDGE_RADIAL, 1),
        edges->edges);
    if (self->shape.with_angles && self->layers[0].updates_edges)
        start_angles(self, lane, block, edges);
}

static void run(const Descriptor *descriptor, void *pointer, Lane *lane, Block *block, int stage,
                Matrix out) {
    const Dpa3 *self = (const Dpa3 *)descriptor;
    State *state = pointer;
    const int width = self->shape.node, now = stage % 2, before = 1 - now;
    bool last = stage == descriptor->stages - 1;
    Matrix nodes = last ? matrix_columns(out, 0, width) : block_rows(block, state->nodes[now]);
    if (stage == 1)
        start_edges(self, lane, block, &state->blocks[block->number]);
    if (stage == 0)
        start_atoms(self, state, lane, block, self->shape.activation, nodes);
    else
        repflow_run(&self->layers[stage - 1], lane, &state->blocks[block->number],
                    state->nodes[before], state->offers[before],
                    block_rows(block, state->nodes[before]), nodes);
    if (!last) {
        const Layer *offer = &self->layers[stage].from_neighbour;
        layer_run(lane, offer, nodes,
                  matrix_columns(block_rows(block, state->offers[now]), 0, offer->weights.outputs));
    } else if (self->outputs_start) {
        start_atoms(self, state, lane, block, (Activation){0}, matrix_columns(out, width, width));
    }
}

static void load_charge_spin(Dpa3 *self, const Scope *scope) {
    static const char KEY[] = "default_chg_spin";
    const int width = self->shape.node;
    Node *fallback = setting(scope, KEY);
    self->base.takes_charge_spin = setting_flag(scope, "add_chg_spin_ebd", false);
    if (!self->base.takes_charge_spin)
        return;
    // DeePMD-kit saves every setting that it knows, and these two came after release 3.1.3.
    self->base.predates_charge_spin =
        !node_get(scope->settings, KEY) &&
        !node_get(node_get(scope->settings, "repflow"), "sequential_update");
    self->charges =
        values_keep(scope, number_embedding_load(scope, "chg_embedding", CHARGES, width));
    self->spins = values_keep(scope, number_embedding_load(scope, "spin_embedding", SPINS, width));
    HostLayer mix = host_layer_load(scope, "mix_cs_mlp", 2 * width, width, true);
    self->charge_spin_mix =
        (HostLayer){values_keep(scope, mix.matrix), values_keep(scope, mix.bias),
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
    angles->reach = nextafter(angles->cutoff, 0);
    angles->limit = MIN(angles->limit, edges->limit);
    edges->exponential_switch = setting_flag(module, "use_exp_switch", false);
    angles->exponential_switch = edges->exponential_switch;

    double reduction = setting_number(module, "sel_reduce_factor", 10, 1e-6, 1e9);
    bool dynamic = setting_flag(module, "use_dynamic_sel", false);
    self->shape.edge_count = edges->slots / (dynamic ? reduction : 1);
    self->shape.angle_count = angles->slots / (dynamic ? reduction : 1);
}

static void load_layers(Dpa3 *self, const Scope *module) {
    Lane *lane = scope_lane(module);
    const RepflowShape *shape = &self->shape;
    self->starts_from_distance = setting_flag(module, "edge_init_use_dist", false);
    HostLayer edge = host_layer_load(module, "edge_embd", 1, shape->edge, true);
    edge.activation = self->starts_from_distance ? (Activation){0} : shape->activation;
    self->edge_embedding = layer_upload(module, edge);
    HostLayer angle = host_layer_load(module, "angle_embd", 1, shape->angle, false);
    angle.matrix = values_scaled(lane, angle.matrix, (1 - 1e-6) / sqrt(M_PI));
    self->angle_embedding = layer_upload(module, angle);
    const RepflowStart none = {0}, start = {self->starts_from_distance ? edge : none.edges, angle};

    int count = setting_integer(module, "nlayers", 6, 0, MAX_LAYERS);
    self->base.stages = 1 + count;
    self->layers = scope_keep(module, count, sizeof *self->layers);
    for (int i = 0; i < count && !lane->failed; i++) {
        StoreMark mark = lane_mark(lane);
        Scope layer = scope_module(module, "layers.%d", i);
        self->layers[i] =
            repflow_load(&layer, shape, i == 0 && !shape->sequential ? start : none, count - 1 - i);
        lane_rewind(lane, mark);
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
    self->type_vectors = values_upload(scope, type_embedding_load(scope, self->shape.node));
    load_charge_spin(self, scope);
    load_environments(self, &module, &surroundings);
    load_layers(self, &module);
    self->base.atom_floats +=
        16 * self->shape.node + environment_degree(&self->environment) * self->shape.edge +
        pow(environment_degree(&self->near_environment), 2) * self->shape.angle;
    settings_pass(scope, "use_loc_mapping");
    settings_finish(&section);
    return &self->base;
}
