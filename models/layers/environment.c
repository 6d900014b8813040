#include "models/layers/environment.h"

#include "base/util.h"
#include "models/load/host_matrix.h"

#define MAX_CUTOFF 100.0

Surroundings surroundings_load(const Scope *scope) {
    return (Surroundings){setting_pairs(scope, "exclude_types"),
                          setting_number(scope, "env_protection", 0, 0, MAX_CUTOFF)};
}

static void load_slots(Environment *environment, const Scope *scope, const EnvironmentSpec *spec) {
    EdgeRule *rule = &environment->rule;
    Integers fallback = {1, spec->slots ? &spec->slots : NULL};
    Integers slots = setting_integers(scope, spec->slots_key, fallback, 0, MAX_SLOTS - 1);
    int64_t sum = 0;
    for (int i = 0; i < slots.count; i++)
        sum += slots.values[i];
    if (sum < 1 || sum >= MAX_SLOTS)
        setting_fail(scope, spec->slots_key, "expected 1 to %d slots in all", MAX_SLOTS - 1);
    if (spec->slots_by_type && slots.count != rule->type_count)
        setting_fail(scope, spec->slots_key, "expected one number for each of %d types",
                     rule->type_count);
    rule->max_neighbors = rule->slots = scope_failed(scope) ? 1 : (int)sum;
    if (spec->slots_by_type) {
        environment->type_slots = slots.values;
        rule->type_slots = stream_upload(scope_stream(scope), scope->loader->pool, slots.values,
                                         slots.count, sizeof(int32_t));
    }
}

static void load_exclusions(EdgeRule *rule, const Scope *scope, Exclusion own,
                            const Surroundings *surroundings) {
    const size_t types = scope->loader->type_count, pairs = types * rule->type_count;
    uint8_t *table = stream_host(scope_stream(scope), NULL, pairs, 1);
    if (scope_conventions(scope)->exclusions_drop_empty_slots && rule->type_slots)
        own = EXCLUDE_AS_BLOCK;
    bool any = false;
    for (size_t i = 0; table && i < pairs; i++) {
        size_t second = i % rule->type_count, pair = i / rule->type_count * types + second;
        table[i] = second == types                       ? EXCLUDE_NOTHING
                   : scope->loader->excluded_pairs[pair] ? EXCLUDE_AS_EMPTY
                   : surroundings->excluded_pairs[pair]  ? own
                                                         : EXCLUDE_NOTHING;
        any |= table[i] != EXCLUDE_NOTHING;
    }
    if (any)
        rule->exclusions = stream_upload(scope_stream(scope), scope->loader->pool, table, pairs, 1);
}

// DeePMD-kit stores the statistics for every slot, but always makes them the same in all slots,
// and the mean of the directions zero.
static void take_statistics(const Scope *scope, const double *mean, const double *spread,
                            int components, int slots, double *normalizer) {
    normalizer[0] = mean[0];
    for (int i = 0; i < components; i++)
        normalizer[1 + i] = 1 / spread[i];
    for (int i = 0; i < slots * components; i++) {
        int component = i % components;
        if (mean[i] != (component ? 0 : mean[0]) || spread[i] != spread[component])
            LOADER_FAIL_AS(scope->loader, ERROR_NOT_IMPLEMENTED,
                           "%smean or stddev depends on the slot or the direction, which is not "
                           "implemented",
                           scope->prefix);
        if (!(spread[i] > 0))
            STREAM_FAIL(scope_stream(scope), "%sstddev is not positive", scope->prefix);
    }
}

static void load_normalizers(Environment *environment, const Scope *scope, int components) {
    Stream *stream = scope_stream(scope);
    EdgeRule *rule = &environment->rule;
    const int types = scope->loader->type_count;
    size_t count = (size_t)rule->slots * components;
    HostMatrix normalizers = host_matrix_filled(stream, types, NORMALIZER_COLUMNS, 0);
    HostMatrix mean = {0}, spread = {0};
    if (components) {
        mean = tensor_values(scope, "mean", types, (int)count);
        spread = tensor_values(scope, "stddev", types, (int)count);
    }
    double nearest = 1 / (MIN_DISTANCE + rule->protection);
    for (size_t type = 0; components && !stream->failed && type < (size_t)types; type++) {
        double *row = normalizers.data + type * NORMALIZER_COLUMNS;
        take_statistics(scope, mean.data + type * count, spread.data + type * count, components,
                        rule->slots, row);
        environment->has_mean |= row[0] != 0;
        environment->low_radial = MIN(environment->low_radial, -row[0] * row[1]);
        environment->high_radial = MAX(environment->high_radial, (nearest - row[0]) * row[1]);
        for (int i = 2; i < NORMALIZER_COLUMNS; i++)
            environment->high_angular = MAX(environment->high_angular, nearest * row[i]);
    }
    rule->normalizers = stream_upload(stream, scope->loader->pool, normalizers.data,
                                      (size_t)types * NORMALIZER_COLUMNS, sizeof(double));
}

void environment_load(Environment *environment, const Scope *scope, const EnvironmentSpec *spec,
                      const Surroundings *surroundings) {
    Loader *loader = scope->loader;
    *environment = (Environment){.next = loader->environments, .own_reach = spec->own_reach};
    loader->environments = environment;
    EdgeRule *rule = &environment->rule;
    rule->empty_has_own_type = loader->conventions->empty_has_own_type && !spec->slots_by_type;
    rule->switch_from_radial = loader->conventions->switch_from_radial && !spec->slots_by_type;
    rule->type_count = loader->type_count + rule->empty_has_own_type;
    rule->protection = surroundings->protection;
    rule->cutoff = setting_number(scope, spec->cutoff_key, spec->cutoff, 0.01, MAX_CUTOFF);
    rule->search_radius = rule->cutoff;
    rule->smooth_from =
        setting_number(scope, spec->smooth_key, spec->smooth_from, -MAX_CUTOFF, MAX_CUTOFF);
    if (rule->smooth_from >= rule->cutoff)
        setting_fail(scope, spec->smooth_key, "expected less than %s", spec->cutoff_key);
    PoolMark mark = stream_mark(loader->stream);
    load_slots(environment, scope, spec);
    load_exclusions(rule, scope, spec->exclusion, surroundings);
    load_normalizers(environment, scope, spec->components);
    stream_rewind(loader->stream, mark);
}

double environment_degree(const Environment *environment) {
    const double density = 0.12; // atoms in a cubic Å; water has 0.10
    return fmin(environment->rule.slots, density * 4.19 * pow(environment->rule.cutoff, 3));
}

void environment_describe(const Environment *environment, Descriptor *descriptor) {
    descriptor->atom_floats += environment_degree(environment) * GRAPH_EDGE_FLOATS;
    descriptor->cutoff = environment->rule.cutoff;
    descriptor->slots = environment->rule.slots;
    descriptor->type_slots = environment->type_slots;
}

void environments_confine(Loader *loader, const Descriptor *whole) {
    for (Environment *each = loader->environments; each; each = each->next) {
        each->rule.search_radius =
            each->own_reach ? MIN(each->rule.search_radius, whole->cutoff) : whole->cutoff;
        if (each->type_slots)
            each->rule.max_neighbors =
                loader->conventions->sel_cuts_by_type_only ? INT32_MAX : whole->slots;
    }
}
