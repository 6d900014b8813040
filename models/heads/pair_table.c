#include "models/heads/pair_table.h"

#include "base/util.h"
#include "kernels/neighbors/environment_matrix.h"
#include "models/load/host_matrix.h"

#define LEAST_WEIGHT 1e-20 // DeePMD-kit's bound on the soft minimum's denominator

static const double *load_bias(const Scope *scope, const char *part) {
    Scope module = scope_module(scope, "%s", part);
    int types = scope->loader->type_count;
    HostMatrix bias = tensor_size(&module, "out_bias")
                          ? tensor_values(&module, "out_bias", 1, types)
                          : host_matrix_filled(scope_stream(scope), 1, types, 0);
    tensors_ignore(&module, "out_std");
    return host_matrix_keep(scope, bias).data;
}

PairTable *pair_table_load(const Scope *scope, const Descriptor *descriptor) {
    const int types = scope->loader->type_count;
    settings_ignore(scope, "sw_rmin sw_rmax smin_alpha");
    if (!setting(scope, "use_srtab"))
        return NULL;
    // The first distance, the step, the number of pieces, and the number of types.
    HostMatrix info = tensor_values(scope, "table.tab_info", 1, 4);
    if (!scope_failed(scope) && !(info.data[1] > 0 && info.data[2] >= 1 &&
                                  info.data[2] * types * types <= MAX_TENSOR_VALUES / 4.0))
        setting_fail(scope, "use_srtab", "its table is empty or too large");
    PairTable *table = scope_keep(scope, 1, sizeof *table);
    if (!table)
        return NULL;
    *table =
        (PairTable){.start = info.data[0],
                    .step = info.data[1],
                    .pieces = (int)(info.data[2] + 0.1), // a whole number, perhaps rounded down

                    .network_bias = load_bias(scope, "network"),
                    .table_bias = load_bias(scope, "table"),
                    .sw_rmin = setting_number(scope, "sw_rmin", NAN, 0, 100),
                    .sw_rmax = setting_number(scope, "sw_rmax", NAN, 0, 100),
                    .smin_alpha = setting_number(scope, "smin_alpha", 0.1, 1e-6, 100)};
    table->cubics = host_matrix_keep(scope, tensor_values(scope, "table.tab_data", 1,
                                                          4 * types * types * table->pieces))
                        .data;
    tensors_ignore(scope, "table.bias_atom_e"); // always zero, and never read
    tensors_ignore(scope, "table.vdata");       // what the cubics were made from

    // The model's whole list, which no setting names.
    Scope unnamed = *scope;
    unnamed.settings = NULL;
    const DescriptorBlock whole = {
        .rcut_key = "",
        .rcut_smth_key = "",
        .sel_key = "",
        .in_model = {.rcut = descriptor->cutoff, .rcut_smth = 0, .sel = descriptor->slots}};
    environment_load(&table->environment, &unnamed,
                     &(EnvironmentSpec){.block = &whole,
                                        .excluded_pairs = scope->loader->excluded_pairs,
                                        .exclusion = EXCLUDE_AS_EMPTY_SLOT,
                                        .unnormalized = true});
    return table;
}

static double pair_energy(const PairTable *table, Stream *stream, int pair, double distance) {
    double place = (distance - table->start) / table->step;
    if (place < 0)
        STREAM_FAIL(stream, "two atoms are %g Å apart, and the model's pair table starts at %g Å",
                    distance, table->start);
    if (place < 0 || place >= table->pieces || distance >= table->environment.rule.cutoff)
        return 0;
    const double *cubic = table->cubics + 4 * ((size_t)pair * table->pieces + (size_t)place);
    double t = place - floor(place);
    return ((cubic[0] * t + cubic[1]) * t + cubic[2]) * t + cubic[3];
}

// The table's share, from the soft minimum of an atom's distances.
static double table_share(const PairTable *table, double nearest) {
    if (nearest == 0 || nearest >= table->sw_rmax)
        return 0;
    return nearest < table->sw_rmin ? 1
                                    : polynomial_switch(nearest, table->sw_rmin, table->sw_rmax);
}

void pair_table_blend(const PairTable *table, Stream *stream, AtomBlock *block,
                      const int32_t *types, double *energies) {
    Graph graph = environment_graph(&table->environment, stream, NULL, block);
    Matrix distances = stream_matrix(stream, NULL, graph.edges, 1);
    run_copy(stream, rows_of(graph_columns(&graph, EDGE_DISTANCE, 1)), distances);
    const float *distance = stream_download(stream, distances.data, graph.edges, sizeof *distance);
    const int32_t *pair = stream_download(stream, graph.type_pair, graph.edges, sizeof *pair);
    for (int atom = 0; atom < block->atoms && !stream->failed && !stream->backend->dry_run;
         atom++) {
        double own = table->table_bias[types[atom]], weights = 0, weighted = 0;
        for (int edge = graph.host_first[atom]; edge < graph.host_first[atom + 1]; edge++) {
            double weight = exp(-distance[edge] / table->smin_alpha);
            own += pair_energy(table, stream, pair[edge], distance[edge]) / 2;
            weights += weight;
            weighted += weight * distance[edge];
        }
        if (stream->failed)
            block->faulty_atoms[0] = block->first_atom + atom;
        double share = table_share(table, weighted / MAX(weights, LEAST_WEIGHT));
        energies[atom] =
            (1 - share) * (energies[atom] + table->network_bias[types[atom]]) + share * own;
    }
}
