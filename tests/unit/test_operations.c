// Runs each operation on every backend with the same random, awkward operands, and compares.
#include "kernels/neighbors/graph.h"
#include "kernels/tabulate.h"
#include "tests/unit/common.h"

Backend cpu_variant_wide(void);

enum { CASES = 60, MARGIN = 3 };

typedef struct {
    Stream stream;
    MemoryPool pool;
    Matrix whole; // the result and the margins around it, which must stay as they were
} Bench;

static int awkward_size(int limit) {
    static const int SIZES[] = {1,  2,  3,  5,  6,  7,  8,  9,  15,  16,  17,
                                25, 31, 32, 33, 48, 63, 64, 65, 100, 257, 300};
    for (;;) {
        int size = SIZES[random_below(COUNT_OF(SIZES))];
        if (size <= limit)
            return size;
    }
}

static double *random_values(Bench *bench, size_t count, double low, double high) {
    double *values = stream_host(&bench->stream, NULL, count, sizeof *values);
    assert_non_null(values);
    for (size_t i = 0; i < count; i++)
        values[i] = random_between(low, high);
    return values;
}

static Matrix whole_matrix(Bench *bench, int rows, int columns, double low, double high) {
    const double *values = random_values(bench, (size_t)rows * columns, low, high);
    return stream_upload_matrix(&bench->stream, NULL, values, rows, columns);
}

static Matrix random_matrix(Bench *bench, int rows, int columns) {
    int left = random_below(MARGIN);
    return matrix_columns(whole_matrix(bench, rows, left + columns, -1, 1), left, columns);
}

static Matrix maybe_matrix(Bench *bench, int rows, int columns) {
    return random_flag() ? random_matrix(bench, rows, columns) : (Matrix){0};
}

static Matrix result_matrix(Bench *bench, int rows, int columns) {
    bench->whole = whole_matrix(bench, rows + 1, columns + 2 * MARGIN, -1, 1);
    return matrix_columns(matrix_rows(bench->whole, 0, rows), MARGIN, columns);
}

static const int32_t *random_index(Bench *bench, int count, int base, int limit) {
    int32_t *index = stream_host(&bench->stream, NULL, count, sizeof *index);
    for (int i = 0; i < count; i++)
        index[i] = base + random_below(limit);
    return stream_upload(&bench->stream, NULL, index, count, sizeof *index);
}

static IndexedRows random_rows(Bench *bench, int rows, int columns) {
    if (random_flag())
        return rows_of(random_matrix(bench, rows, columns));
    Matrix matrix = random_matrix(bench, 7, columns);
    return rows_indexed(matrix, random_index(bench, rows, 40, 7), 40);
}

// A slice of a graph with some empty segments, and geometry from 0 to 1.
static Graph random_graph(Bench *bench, int longest) {
    enum { BASE = 11, START = 5, TYPES = 3 };
    Stream *stream = &bench->stream;
    int count = awkward_size(7), edges = 0;
    int32_t *first = stream_host(stream, NULL, count + 1, sizeof *first);
    int32_t *centre = stream_host(stream, NULL, (size_t)count * longest, sizeof *centre);
    for (int i = 0; i <= count; i++) {
        first[i] = BASE + edges;
        for (int left = i < count && random_below(4) ? awkward_size(longest) : 0; left--;)
            centre[edges++] = START + i;
    }
    Graph graph = {
        .start = START,
        .edges = edges,
        .segments = {stream_upload(stream, NULL, first, count + 1, sizeof *first), count, BASE},
        .host_first = first,
        .centre = stream_upload(stream, NULL, centre, edges, sizeof *centre),
        .type_count = TYPES};
    graph.geometry = whole_matrix(bench, edges, EDGE_COLUMNS, 0, 1);
    graph.neighbor_type = random_index(bench, edges, 0, TYPES);
    return graph;
}

static void dense_case(Bench *bench) {
    int rows = awkward_size(100), columns = awkward_size(300), inputs = awkward_size(300);
    Dense op = {.activation = {.kind = (ActivationKind)random_below(ACTIVATION_COUNT),
                               .threshold = 0.5,
                               .slope = 0.74,
                               .offset = 0.31},
                .residual_weight = 0.7F};
    op.out = rows_of(result_matrix(bench, rows, columns));
    op.in = random_matrix(bench, rows, inputs);
    if (random_below(4)) {
        double spread = 3 / sqrt(inputs);
        double *values = random_values(bench, (size_t)inputs * columns, -spread, spread);
        bool lower = !random_below(3);
        for (int i = 0; lower && i < inputs * columns; i++)
            values[i] *= i % columns <= i / columns;
        op.weights = stream_upload_weights(&bench->stream, NULL, values, inputs, columns);
        assert_int_equal(op.weights.lower, lower || columns == 1);
    }
    op.bias = maybe_matrix(bench, 1, columns).data;
    for (int i = 0, count = random_below(3); i < count; i++)
        op.addends[i] = random_rows(bench, rows, columns);
    if (!random_below(4))
        op.factor = random_rows(bench, rows, columns);
    if (!random_below(4))
        op.row_scale = random_matrix(bench, rows, 1);
    if (!random_below(3))
        op.extra = random_rows(bench, rows, columns);
    op.column_scale = maybe_matrix(bench, 1, columns).data;
    op.residual = maybe_matrix(bench, rows, columns % 2 || random_flag() ? columns : columns / 2);
    if (!op.residual.data && random_flag())
        op.residual = op.out.matrix;
    run_dense(&bench->stream, &op);
}

static void wave(void *context, double x, double *out) {
    for (int i = 0; i < *(int *)context; i++)
        out[i] = tanh(x * (i % 7 - 3) + 0.1 * i);
}

static void lookup_case(Bench *bench) {
    int rows = awkward_size(100), width = awkward_size(33);
    Table tables[2];
    for (int i = 0; i < 2; i++)
        tables[i] = tabulate(&bench->stream, &bench->pool,
                             &(TableFunction){.evaluate = wave,
                                              .context = &width,
                                              .width = width,
                                              .low = -0.7,
                                              .high = 2,
                                              .scale = 1 + i});
    Lookup op = {.tables = stream_upload(&bench->stream, NULL, tables, 2, sizeof *tables)};
    op.key = random_flag() ? random_index(bench, rows, 0, 2) : NULL;
    op.x = random_matrix(bench, rows, 1);
    op.gate = random_flag() ? random_rows(bench, rows, width) : (IndexedRows){0};
    op.gate_scale = maybe_matrix(bench, rows, 1);
    op.out = result_matrix(bench, rows, width);
    run_lookup(&bench->stream, &op);
}

static void segment_sum_case(Bench *bench) {
    Graph graph = random_graph(bench, 100);
    int columns = awkward_size(100), moments = (const int[]){1, 3, 4}[random_below(3)];
    SegmentSum op = {.segments = graph.segments, .scale = 0.3F};
    op.values = random_rows(bench, graph.edges, columns);
    op.factor = maybe_matrix(bench, graph.edges, columns);
    op.weights = random_matrix(bench, graph.edges, moments);
    op.row_scale = maybe_matrix(bench, graph.edges, 1);
    op.segment_scale = maybe_matrix(bench, graph.segments.count, 1);
    op.out = result_matrix(bench, graph.segments.count, moments * columns);
    run_segment_sum(&bench->stream, &op);
}

// Sums straight from a product or a table.
static void fused_sum_case(Bench *bench) {
    Graph graph = random_graph(bench, 65);
    int width = awkward_size(100);
    Table table = tabulate(
        &bench->stream, &bench->pool,
        &(TableFunction){
            .evaluate = wave, .context = &width, .width = width, .low = -1, .high = 1, .scale = 1});
    Lookup lookup = {.tables = stream_upload(&bench->stream, NULL, &table, 1, sizeof table),
                     .x = graph_columns(&graph, EDGE_RADIAL, 1),
                     .out = matrix_shape(graph.edges, width)};
    Dense dense = {
        .in = graph.geometry, .activation.kind = ACTIVATION_SILU, .out = rows_of(lookup.out)};
    const double *values = random_values(bench, (size_t)EDGE_COLUMNS * width, -1, 1);
    dense.weights = stream_upload_weights(&bench->stream, NULL, values, EDGE_COLUMNS, width);
    dense.addends[0] = random_rows(bench, graph.edges, width);
    lookup.gate = random_flag() ? random_rows(bench, graph.edges, width) : (IndexedRows){0};
    lookup.gate_scale = maybe_matrix(bench, graph.edges, 1);
    bool from_table = random_flag();
    int moments = (const int[]){1, 3, 4}[random_below(3)];
    run_segment_sum(
        &bench->stream,
        &(SegmentSum){.segments = graph.segments,
                      .weights = graph_columns(&graph, EDGE_MOMENT, moments),
                      .scale = 0.1F,
                      .out = result_matrix(bench, graph.segments.count, moments * width),
                      .dense = from_table ? NULL : &dense,
                      .lookup = from_table ? &lookup : NULL});
}

// More rows than one cuBLAS call takes, and more bytes than one copy does.
static void tall_case(Bench *bench) {
    enum { ROWS = 600001 };
    Dense op = {.in = random_matrix(bench, ROWS, 2)};
    op.weights = stream_upload_weights(&bench->stream, NULL, random_values(bench, 2, -1, 1), 2, 1);
    op.addends[0] = random_rows(bench, ROWS, 1);
    op.out = rows_of(result_matrix(bench, ROWS, 1));
    run_dense(&bench->stream, &op);
}

static void gram_case(Bench *bench) {
    int rows = awkward_size(9), width = awkward_size(100), axes = awkward_size(width);
    Gram op = {.moments = 3 + random_below(2), .axes = axes, .scale = 0.4F};
    op.in = random_matrix(bench, rows, op.moments * width);
    op.upper = random_flag();
    op.out = result_matrix(bench, rows, gram_offset(width, axes - 1, op.upper) + width);
    run_gram(&bench->stream, &op);
}

static void normalize_case(Bench *bench) {
    int rows = awkward_size(33), columns = awkward_size(100);
    Normalize op = {.epsilon = 0.5F, .gain = maybe_matrix(bench, 1, columns).data};
    op.out = result_matrix(bench, rows, op.gain ? columns : 1);
    op.in = op.gain && random_flag() ? op.out : random_matrix(bench, rows, columns);
    op.bias = random_matrix(bench, 1, columns).data;
    run_normalize(&bench->stream, &op);
}

static void attention_case(Bench *bench) {
    Graph graph = random_graph(bench, 65);
    int depth = awkward_size(17), width = awkward_size(33);
    Attention op = {.segments = graph.segments,
                    .owner = graph.centre,
                    .owner_base = graph.start,
                    .switches = graph_columns(&graph, EDGE_SWITCH, 1),
                    .slots = 65,
                    .scale = 1.5F,
                    .out_scale = 0.6F};
    op.heads = 1 + random_below(5);
    op.smooth = random_flag();
    op.one_query = !random_below(4);
    int queries = op.one_query ? graph.segments.count : graph.edges;
    op.queries = random_matrix(bench, queries, op.heads * depth);
    op.keys = random_matrix(bench, graph.edges, depth);
    op.values = random_matrix(bench, graph.edges, width);
    op.directions = op.one_query ? (Matrix){0} : maybe_matrix(bench, graph.edges, 3);
    op.query_scales = maybe_matrix(bench, queries, 1);
    op.key_scales = maybe_matrix(bench, graph.edges, 1);
    op.value_scales = maybe_matrix(bench, graph.edges, 1);
    op.gated = op.directions.data && random_flag();
    if (!op.smooth) { // a third of the keys are masked
        double *switches = random_values(bench, graph.edges, 0, 3);
        for (int i = 0; i < graph.edges; i++)
            switches[i] = switches[i] > 1;
        op.switches = stream_upload_matrix(&bench->stream, NULL, switches, graph.edges, 1);
    }
    if (op.smooth && random_flag()) { // many segments have more keys than slots
        op.slots = random_below(20);
        if (random_flag())
            op.occupancies = stream_upload_matrix(
                &bench->stream, NULL, random_values(bench, graph.edges, 0.2, 1), graph.edges, 1);
    }
    op.out = result_matrix(bench, queries, op.heads * width);
    run_attention(&bench->stream, &op);
}

// The indexes are checked by using them.
static void pairs_case(Bench *bench) {
    Graph graph = random_graph(bench, 33);
    Pairs pairs = graph_pairs(&bench->stream, &graph, EDGE_VECTOR, random_flag());
    Matrix edges = random_matrix(bench, graph.edges, 3);
    Matrix mixed = stream_matrix(&bench->stream, NULL, pairs.dots.rows, 3);
    const Matrix columns[] = {pairs.dots, pairs.weighted_dots, pairs.both_switches};
    for (int i = 0; i < 3; i++)
        run_dense(&bench->stream,
                  &(Dense){.addends = {rows_of(columns[i]), rows_indexed(edges, pairs.right, 0)},
                           .factor = rows_indexed(random_matrix(bench, 9, 1), pairs.key, 0),
                           .out = rows_of(matrix_columns(mixed, i, 1))});
    run_segment_sum(&bench->stream, &(SegmentSum){.segments = {pairs.row_first, graph.edges, 0},
                                                  .values = rows_indexed(edges, pairs.left, 0),
                                                  .weights = mixed,
                                                  .scale = 0.2F,
                                                  .out = result_matrix(bench, graph.edges, 9)});
}

static const float *run_case(Bench *bench, Backend *backend, void (*make)(Bench *), int seed) {
    stream_init(&bench->stream, backend, NULL);
    pool_init(&bench->pool, backend, NULL);
    stream_enter(&bench->stream);
    random_seed(seed);
    make(bench);
    const float *values =
        stream_download(&bench->stream, bench->whole.data,
                        (size_t)bench->whole.rows * bench->whole.stride, sizeof(float));
    assert_stream_ok(&bench->stream);
    return values;
}

static void close_bench(Bench *bench) {
    stream_close(&bench->stream);
    pool_reset(&bench->pool, 0);
}

static void compare_backends(void **state) {
    void (*make)(Bench *) = *(void (**)(Bench *))state;
    Backend backends[CPU_LEVEL_COUNT + 2];
    int count = open_backends(backends);
    backends[count++] = cpu_variant_wide();
    for (int seed = 0; seed < (make == tall_case ? 1 : CASES); seed++) {
        Bench first, other;
        const float *expected = run_case(&first, &backends[0], make, seed);
        for (int i = 1; i < count; i++) {
            const float *found = run_case(&other, &backends[i], make, seed);
            for (int at = 0; at < first.whole.rows * first.whole.stride; at++)
                if (!(fabsf(found[at] - expected[at]) <= 1e-5F * (1 + fabsf(expected[at]))))
                    fail_msg("backend %d, seed %d, value %d: %g, not %g", i, seed, at, found[at],
                             expected[at]);
            close_bench(&other);
        }
        close_bench(&first);
    }
}

static void activations_are_accurate_and_keep_nan(void **state) {
    enum { POINTS = 4001 };
    Backend backends[CPU_LEVEL_COUNT + 1];
    double x[POINTS + 1] = {[POINTS] = NAN};
    (void)state;
    for (int i = 0; i < POINTS; i++)
        x[i] = (float)sinh((i - POINTS / 2.0) / 300);
    for (int i = open_backends(backends); i--;)
        for (ActivationKind kind = 0; kind < ACTIVATION_COUNT; kind++) {
            Stream stream;
            stream_init(&stream, &backends[i], NULL);
            stream_enter(&stream);
            Matrix row = stream_upload_matrix(&stream, NULL, x, 1, POINTS + 1);
            Activation activation = {
                .kind = kind, .threshold = 3, .slope = 1.0881, .offset = 2.8577};
            run_dense(
                &stream,
                &(Dense){.addends = {rows_of(row)}, .activation = activation, .out = rows_of(row)});
            const float *found = stream_download(&stream, row.data, POINTS + 1, sizeof(float));
            assert_stream_ok(&stream);
            for (int at = 0; at < POINTS; at++) {
                double expected = activate(&activation, x[at]);
                assert_near(found[at], expected, 3e-7 * fabs(expected) + 5e-8);
            }
            assert_true(isnan(found[POINTS]));
            stream_close(&stream);
        }
}

static void kinked(void *context, double x, double *out) {
    (void)context;
    out[0] = fmax(0, 0.37 - x) + tanh(40 * (x - 2.2));
}

static void a_table_follows_kinks_and_steps(void **state) {
    Backend backend = cpu_backend(CPU_GENERIC);
    Bench bench;
    (void)state;
    stream_init(&bench.stream, &backend, NULL);
    pool_init(&bench.pool, &backend, NULL);
    Table table = tabulate(
        &bench.stream, &bench.pool,
        &(TableFunction){.evaluate = kinked, .width = 1, .low = -3, .high = 1e6, .scale = 1});
    assert_stream_ok(&bench.stream);
    random_seed(1);
    for (int i = 0; i < 100000; i++) {
        float x = (float)(i % 3 == 0   ? 0.37 + random_between(-1e-4, 1e-4)
                          : i % 3 == 1 ? random_between(-3, 4)
                                       : exp(random_between(0, 13)));
        float t = 0;
        const float *terms = table_find(&table, x, &t);
        double value = 0, expected = 0;
        for (size_t term = 0; term < TABLE_TERMS; term++)
            value = value * t + terms[term * table.stride];
        kinked(NULL, x, &expected);
        assert_near(value, expected, 2e-7 * (1 + fabs(expected)));
    }
    close_bench(&bench);
}

#define COMPARE(make) {#make, compare_backends, NULL, NULL, (void *)(make)}

int main(void) {
    const struct CMUnitTest tests[] = {COMPARE(dense_case),
                                       COMPARE(lookup_case),
                                       COMPARE(segment_sum_case),
                                       COMPARE(fused_sum_case),
                                       COMPARE(tall_case),
                                       COMPARE(gram_case),
                                       COMPARE(normalize_case),
                                       COMPARE(attention_case),
                                       COMPARE(pairs_case),
                                       cmocka_unit_test(activations_are_accurate_and_keep_nan),
                                       cmocka_unit_test(a_table_follows_kinks_and_steps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
