#include "models/layers/embedding.h"

#include "base/util.h"
#include "kernels/tabulate.h"

#include <stdatomic.h>

enum {
    ATOMS_PER_TABLE = 250, // a table takes about as long to build as the direct net on their edges
    MOST_OPTIONAL_TABLES = 256, // beyond which the direct net is kept, to bound the memory
    LOCKS = 16,                 // so many tables can be built at once
};

struct Embedding {
    EmbeddingSpec spec;
    MemoryPool *pool;
    int type_count, key_count, width;
    HostNet *nets; // one for each key, or only one
    HostNet gate_net;
    bool empty_has_own_type; // as in EdgeRule
    Table *tables;           // in the backend
    Net direct;  // in place of tables, if it has layers; its first layer takes only the number
    Matrix rows; // for each key: the gate, or what the types add to the direct net's first layer
    atomic_bool *has_table, *has_row; // for each key
    pthread_mutex_t locks[LOCKS];
};

TypeInputMode setting_type_input_mode(const Scope *scope) {
    static const char *const MODES[] = {"concat", "strip", NULL};
    return setting_choice(scope, "tebd_input_mode", MODES) ? TYPES_AS_GATE : TYPES_AS_INPUT;
}

int embedding_width(const Embedding *embedding) {
    return embedding->width;
}

bool embedding_tabulates(const Embedding *embedding, const Pass *pass) {
    int64_t tables = (int64_t)pass->data_size.types *
                     (embedding->spec.key == KEY_NEIGHBOR ? 1 : pass->data_size.types);
    return embedding->direct.count == 0 ||
           (tables <= MOST_OPTIONAL_TABLES && tables * ATOMS_PER_TABLE <= pass->data_size.atoms);
}

int embedding_floats(const Embedding *embedding, const Pass *pass) {
    // The direct net also holds its hidden layers, which together are about as wide as the last.
    return ROUND_UP(embedding->width, 8) * (embedding_tabulates(embedding, pass) ? 1 : 2);
}

static int type_inputs(const EmbeddingSpec *spec) {
    return spec->type_vectors.columns * (spec->key == KEY_NEIGHBOR ? 1 : 2);
}

static HostNet load_net(const Scope *scope, int inputs, const NetShape *shape) {
    PoolMark mark = stream_mark(scope_stream(scope));
    HostNet net = host_net_keep(scope, host_net_load(scope, inputs, shape));
    stream_rewind(scope_stream(scope), mark);
    return net;
}

static void load_nets(Embedding *embedding, const Scope *scope) {
    const EmbeddingSpec *spec = &embedding->spec;
    int types = embedding->type_count;
    int count = spec->mode == TYPES_CHOOSE_NET ? embedding->key_count : 1;
    int inputs = 1 + (spec->mode == TYPES_AS_INPUT ? type_inputs(spec) : 0);
    embedding->nets = scope_keep(scope, count, sizeof(HostNet));
    for (int key = 0; key < count && !scope_failed(scope); key++) {
        // DeePMD-kit numbers the nets of two types in the other order.
        int number = spec->key == KEY_NEIGHBOR ? key : key % types * types + key / types;
        bool unused = spec->key == KEY_ANGLE
                          ? key / types > key % types
                          : spec->unused_pairs && count > 1 && spec->unused_pairs[key];
        Scope module = scope_module(scope, "filter_layers.networks.%d", number);
        if (unused) { // never needed, and perhaps not stored
            tensors_ignore(&module, "");
            embedding->has_table[key] = true;
        } else {
            embedding->nets[key] = load_net(&module, inputs, &spec->shape);
        }
    }
    Scope gate = scope_module(scope, "filter_layers_strip.networks.0");
    if (spec->mode == TYPES_AS_GATE)
        embedding->gate_net = load_net(&gate, type_inputs(spec), &spec->shape);
    // What `dp compress` adds only approximates the nets, which it leaves in the file.
    tensors_ignore(scope, "compress_");
    tensors_ignore(scope, "type_embd_data");
}

static void make_direct(Embedding *embedding, const Scope *scope) {
    scope->loader->has_optional_tables = true;
    embedding->direct = net_upload(scope, embedding->nets[0]);
    HostLayer first = embedding->nets[0].layers[0];
    first.matrix.rows = 1;
    first.bias = (HostMatrix){0};
    if (!scope_failed(scope))
        embedding->direct.layers[0] = layer_upload(scope, first);
    embedding->rows = stream_matrix(scope_stream(scope), embedding->pool, embedding->key_count,
                                    first.matrix.columns);
}

Embedding *embedding_load(const Scope *scope, const EmbeddingSpec *spec) {
    Stream *stream = scope_stream(scope);
    if (spec->shape.widths.count < 1)
        setting_fail(scope, "neuron", "expected at least one layer");
    Embedding *embedding = scope_keep(scope, 1, sizeof *embedding);
    if (!embedding)
        return NULL;
    int types = MAX(scope->loader->type_count, spec->type_vectors.rows);
    *embedding = (Embedding){.spec = *spec,
                             .pool = scope->loader->pool,
                             .type_count = types,
                             .empty_has_own_type = types > scope->loader->type_count,
                             .key_count = spec->key == KEY_NEIGHBOR ? types : types * types};
    for (int i = 0; i < LOCKS; i++)
        pthread_mutex_init(&embedding->locks[i], NULL);
    embedding->has_table = scope_keep(scope, embedding->key_count, sizeof(atomic_bool));
    embedding->has_row = scope_keep(scope, embedding->key_count, sizeof(atomic_bool));
    load_nets(embedding, scope);
    if (stream->failed)
        return NULL;
    embedding->width = spec->shape.widths.values[spec->shape.widths.count - 1];
    if (spec->mode == TYPES_AS_INPUT && !embedding->nets[0].layers[0].residual)
        make_direct(embedding, scope);
    embedding->tables =
        stream_device(stream, embedding->pool,
                      spec->mode == TYPES_AS_GATE ? 1 : embedding->key_count, sizeof(Table));
    if (spec->mode == TYPES_AS_GATE)
        embedding->rows =
            stream_matrix(stream, embedding->pool, embedding->key_count, embedding->width);
    return stream->failed ? NULL : embedding;
}

// One of the embedding's functions, for one key.
typedef struct {
    const Embedding *embedding;
    const HostNet *net;
    int key;
    bool takes_number, takes_types, unordered;
    double *buffer;
} Evaluation;

static const double *evaluate_once(const Evaluation *evaluation, double x, int first, int second) {
    const EmbeddingSpec *spec = &evaluation->embedding->spec;
    const size_t width = spec->type_vectors.columns;
    double *input = evaluation->buffer;
    if (evaluation->takes_number)
        *input++ = x;
    if (evaluation->takes_types)
        memcpy(input, spec->type_vectors.data + second * width, width * sizeof(double));
    if (evaluation->takes_types && spec->key != KEY_NEIGHBOR)
        memcpy(input + width, spec->type_vectors.data + first * width, width * sizeof(double));
    return host_net_run(evaluation->net, evaluation->buffer);
}

// An unordered pair of different edges counts twice, so its value is the mean of both orders.
static void evaluate(void *context, double x, double *out) {
    const Evaluation *evaluation = context;
    const Embedding *embedding = evaluation->embedding;
    const EmbeddingSpec *spec = &embedding->spec;
    int first = evaluation->key / embedding->type_count;
    int second = evaluation->key % embedding->type_count;
    bool halved = evaluation->unordered && first != second;
    const double *values = evaluate_once(evaluation, x, first, second);
    for (int i = 0; i < evaluation->net->outputs; i++)
        out[i] = halved ? values[i] / 2 : values[i];
    if (halved && spec->mode != TYPES_CHOOSE_NET) {
        values = evaluate_once(evaluation, x, second, first);
        for (int i = 0; i < evaluation->net->outputs; i++)
            out[i] += values[i] / 2;
    }
}

// The division is left until the table is built, so that the tolerance is relative to the net.
static double table_scale(const Embedding *embedding, int key) {
    const int *slots = embedding->spec.type_slots;
    if (embedding->spec.key != KEY_ANGLE || !slots)
        return 1;
    int first = slots[key / embedding->type_count], second = slots[key % embedding->type_count];
    return 1 / fmax((double)first * second, 1);
}

static void build_table(Embedding *embedding, Stream *stream, int key) {
    const EmbeddingSpec *spec = &embedding->spec;
    const HostNet *net = &embedding->nets[spec->mode == TYPES_CHOOSE_NET ? key : 0];
    Evaluation evaluation = {
        .embedding = embedding,
        .net = net,
        .key = key,
        .takes_number = true,
        .takes_types = spec->mode == TYPES_AS_INPUT,
        .unordered = spec->key == KEY_ANGLE,
        .buffer = stream_host(stream, NULL, 2 * (size_t)net->widest, sizeof(double))};
    TableFunction function = {.evaluate = evaluate,
                              .context = &evaluation,
                              .width = embedding->width,
                              .low = spec->low,
                              .high = spec->high,
                              .scale = table_scale(embedding, key)};
    Table table = tabulate(stream, embedding->pool, &function);
    stream_write(stream, embedding->tables + key, &table, sizeof table);
}

static void build_row(Embedding *embedding, Stream *stream, int key) {
    HostNet net = embedding->gate_net;
    HostLayer first = embedding->nets[0].layers[0];
    const bool direct = embedding->spec.mode == TYPES_AS_INPUT;
    if (direct) {
        first.activation = (Activation){0};
        net = (HostNet){.layers = &first,
                        .count = 1,
                        .inputs = first.matrix.rows,
                        .outputs = first.matrix.columns,
                        .widest = embedding->nets->widest};
    }
    Evaluation evaluation = {.embedding = embedding,
                             .net = &net,
                             .key = key,
                             .takes_number = direct,
                             .takes_types = true,
                             .unordered = !direct && embedding->spec.key == KEY_ANGLE,
                             .buffer =
                                 stream_host(stream, NULL, 2 * (size_t)net.widest, sizeof(double))};
    double *values = stream_host(stream, NULL, net.outputs, sizeof *values);
    float *row = stream_host(stream, NULL, net.outputs, sizeof *row);
    if (stream->failed)
        return;
    evaluate(&evaluation, 0, values);
    for (int i = 0; i < net.outputs; i++)
        row[i] = (float)values[i];
    stream_write(stream, matrix_row(embedding->rows, key), row, net.outputs * sizeof *row);
}

// Builds a key's table or row. Unless it must `wait`, it gives up if the lock is taken.
static void ensure_built(Embedding *embedding, Stream *stream, bool as_table, int key, bool wait) {
    pthread_mutex_t *lock = &embedding->locks[key % LOCKS];
    atomic_bool *ready = &(as_table ? embedding->has_table : embedding->has_row)[key];
    if (*ready || stream->failed ||
        (wait ? pthread_mutex_lock(lock) : pthread_mutex_trylock(lock)) != 0)
        return;
    if (!*ready) {
        PoolMark mark = stream_mark(stream);
        (as_table ? build_table : build_row)(embedding, stream, key);
        stream_wait(stream);
        stream_rewind(stream, mark);
        *ready = !stream->failed;
    }
    pthread_mutex_unlock(lock);
}

// The first attempt skips what another thread is building, so that threads share the work.
void embedding_prepare(Embedding *embedding, Stream *stream, const Pass *pass) {
    const EmbeddingSpec *spec = &embedding->spec;
    // Empty slots need G too. They have every type if each has its own slots. Otherwise they have a
    // type of their own, or the frame's first atom's, which is 0 if that is padding.
    bool all_types = spec->mode == TYPES_CHOOSE_NET && spec->key != KEY_ANGLE;
    int seconds = all_types ? embedding->type_count
                            : pass->present_count +
                                  (pass->leads_with_padding || embedding->empty_has_own_type);
    int extra = embedding->empty_has_own_type ? embedding->type_count - 1 : 0;
    bool tables = embedding_tabulates(embedding, pass), gated = spec->mode == TYPES_AS_GATE;
    for (int attempt = 0; attempt < 2; attempt++) {
        for (int i = 0; i < (spec->key == KEY_NEIGHBOR ? 1 : pass->present_count); i++)
            for (int j = 0; j < seconds; j++) {
                int first = spec->key == KEY_NEIGHBOR ? 0 : pass->present[i];
                int second = all_types ? j : j < pass->present_count ? pass->present[j] : extra;
                if (first <= second || !tables || spec->key != KEY_ANGLE)
                    ensure_built(embedding, stream, tables && !gated,
                                 first * embedding->type_count + second, attempt);
            }
        if (gated)
            ensure_built(embedding, stream, true, 0, attempt);
    }
}

static DeferredRows apply(const Embedding *embedding, Stream *stream, const Pass *pass, Matrix x,
                          const int32_t *keys, Matrix gate_scale) {
    IndexedRows rows = rows_indexed(embedding->rows, keys, 0);
    Matrix out = matrix_shape(x.rows, embedding->width);
    bool gated = embedding->spec.mode == TYPES_AS_GATE;
    if (embedding_tabulates(embedding, pass))
        return (DeferredRows){.from_table = true,
                              .lookup = {.tables = embedding->tables,
                                         .key = gated ? NULL : keys,
                                         .x = x,
                                         .gate = gated ? rows : rows_of((Matrix){0}),
                                         .gate_scale = gate_scale,
                                         .out = out}};
    Net net = embedding->direct;
    Dense dense = layer_dense(net.layers, x, out);
    dense.addends[0] = rows;
    for (int i = 1; i < net.count; i++) {
        dense.out = rows_of(stream_matrix(stream, NULL, x.rows, dense.weights.outputs));
        run_dense(stream, &dense);
        dense = layer_dense(&net.layers[i], dense.out.matrix, out);
    }
    return (DeferredRows){.dense = dense};
}

Matrix deferred_rows(Stream *stream, DeferredRows embedded) {
    Matrix *out = embedded.from_table ? &embedded.lookup.out : &embedded.dense.out.matrix;
    *out = stream_matrix(stream, NULL, out->rows, out->columns);
    if (embedded.from_table)
        run_lookup(stream, &embedded.lookup);
    else
        run_dense(stream, &embedded.dense);
    return *out;
}

void deferred_sum(Stream *stream, const DeferredRows *embedded, SegmentSum sum) {
    sum.lookup = embedded->from_table ? &embedded->lookup : NULL;
    sum.dense = embedded->from_table ? NULL : &embedded->dense;
    run_segment_sum(stream, &sum);
}

DeferredRows embed_edges(const Embedding *embedding, Stream *stream, const Pass *pass,
                         const Graph *slice, bool smooth) {
    return apply(embedding, stream, pass, graph_columns(slice, EDGE_RADIAL, 1),
                 embedding->spec.key == KEY_NEIGHBOR ? slice->neighbor_type : slice->type_pair,
                 smooth ? graph_columns(slice, EDGE_SWITCH, 1) : (Matrix){0});
}

DeferredRows embed_pairs(const Embedding *embedding, Stream *stream, const Pass *pass,
                         const Pairs *pairs, bool smooth) {
    return apply(embedding, stream, pass, pairs->dots, pairs->key,
                 smooth ? pairs->both_switches : (Matrix){0});
}
