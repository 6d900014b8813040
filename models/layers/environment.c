#include "models/layers/environment.h"

#include "base/util.h"
#include "models/load/host_matrix.h"

#include <assert.h>

#define MAX_CUTOFF 100.0 // in Å

EnvironmentSpec environment_spec(const Scope *scope, const DescriptorBlock *block,
                                 Exclusion exclusion) {
    return (EnvironmentSpec){.block = block,
                             .excluded_pairs = setting_pairs(scope, "exclude_types"),
                             .exclusion = exclusion,
                             .protection =
                                 setting_number(scope, "env_protection", 0, 0, MAX_CUTOFF)};
}

static void load_slots(Environment *environment, const Scope *scope, const DescriptorBlock *block) {
    const int *sel = &block->in_model.sel;
    assert(*sel != SEL_AUTO);
    EdgeRule *rule = &environment->rule;
    Integers fallback = {.count = 1, .values = *sel == SEL_REQUIRED ? NULL : sel};
    Integers slots = setting_integers(scope, block->sel_key, fallback, 0, MAX_SLOTS - 1);
    int64_t sum = 0;
    for (int i = 0; i < slots.count; i++)
        sum += slots.values[i];
    if (sum < 1 || sum >= MAX_SLOTS)
        setting_fail(scope, block->sel_key, "expected 1 to %d slots in all", MAX_SLOTS - 1);
    if (block->by_type && slots.count != rule->type_count)
        setting_fail(scope, block->sel_key, "expected one number for each of %d types",
                     rule->type_count);
    environment->sel = rule->max_neighbors = rule->slots = scope_failed(scope) ? 1 : (int)sum;
    if (block->by_type) {
        environment->type_slots = slots.values;
        rule->type_slots = stream_upload(scope_stream(scope), scope->loader->pool, slots.values,
                                         slots.count, sizeof(int32_t));
    }
}

static void load_exclusions(EdgeRule *rule, const Scope *scope, const EnvironmentSpec *spec) {
    const size_t types = scope->loader->type_count, pairs = types * rule->type_count;
    uint8_t *table = stream_host(scope_stream(scope), NULL, pairs, 1);
    Exclusion own = spec->exclusion;
    if (scope_conventions(scope)->exclusions_drop_empty_slots && rule->type_slots)
        own = EXCLUDE_WHOLE_TYPE;
    bool any = false;
    for (size_t i = 0; table && i < pairs; i++) {
        size_t second = i % rule->type_count, pair = i / rule->type_count * types + second;
        table[i] = second == types                       ? EXCLUDE_NOTHING
                   : scope->loader->excluded_pairs[pair] ? EXCLUDE_AS_EMPTY_SLOT
                   : spec->excluded_pairs[pair]          ? own
                                                         : EXCLUDE_NOTHING;
        any |= table[i] != EXCLUDE_NOTHING;
    }
    if (any)
        rule->exclusions = stream_upload(scope_stream(scope), scope->loader->pool, table, pairs, 1);
}

// DeePMD-kit stores the statistics for every slot, but always makes them the same in all slots,
// and the mean of the directions zero.
static void take_statistics(const Scope *scope, const double *mean, const double *stddev,
                            int components, int slots, double *normalizer) {
    normalizer[0] = mean[0];
    for (int i = 0; i < components; i++)
        normalizer[1 + i] = 1 / stddev[i];
    for (int i = 0; i < slots * components; i++) {
        int component = i % components;
        if (mean[i] != (component ? 0 : mean[0]) || stddev[i] != stddev[component])
            LOADER_FAIL_AS(scope->loader, ERROR_NOT_IMPLEMENTED,
                           "%smean or stddev depends on the slot or the direction, which is not "
                           "implemented",
                           scope->prefix);
        if (!(stddev[i] > 0))
            STREAM_FAIL(scope_stream(scope), "%sstddev is not positive", scope->prefix);
    }
}

// `components` is the number of columns of R that have statistics.
static void load_normalizers(Environment *environment, const Scope *scope, int components) {
    Stream *stream = scope_stream(scope);
    EdgeRule *rule = &environment->rule;
    const int types = scope->loader->type_count;
    size_t count = (size_t)rule->slots * components;
    HostMatrix normalizers = host_matrix_filled(stream, types, NORMALIZER_COLUMNS, 0);
    HostMatrix mean = {0}, stddev = {0};
    if (components) {
        mean = tensor_values(scope, "mean", types, (int)count);
        stddev = tensor_values(scope, "stddev", types, (int)count);
    }
    // The largest that s can be, since closer atoms are refused.
    double largest = 1 / (MIN_DISTANCE + rule->protection);
    for (size_t type = 0; components && !stream->failed && type < (size_t)types; type++) {
        double *row = normalizers.data + type * NORMALIZER_COLUMNS;
        take_statistics(scope, mean.data + type * count, stddev.data + type * count, components,
                        rule->slots, row);
        environment->has_mean |= row[0] != 0;
        environment->low_radial = MIN(environment->low_radial, -row[0] * row[1]);
        environment->high_radial = MAX(environment->high_radial, (largest - row[0]) * row[1]);
        for (int i = 2; i < NORMALIZER_COLUMNS; i++)
            environment->high_angular = MAX(environment->high_angular, largest * row[i]);
    }
    rule->normalizers = stream_upload(stream, scope->loader->pool, normalizers.data,
                                      (size_t)types * NORMALIZER_COLUMNS, sizeof(double));
}

void environment_load(Environment *environment, const Scope *scope, const EnvironmentSpec *spec) {
    Loader *loader = scope->loader;
    const DescriptorBlock *block = spec->block;
    *environment =
        (Environment){.next = loader->environments, .own_search_radius = spec->own_search_radius};
    loader->environments = environment;
    EdgeRule *rule = &environment->rule;
    rule->empty_has_own_type = loader->conventions->empty_has_own_type && !block->by_type;
    rule->switch_from_radial = loader->conventions->switch_from_radial && !block->by_type;
    rule->type_count = loader->type_count + rule->empty_has_own_type;
    rule->protection = spec->protection;
    rule->cutoff = setting_number(scope, block->rcut_key, block->in_model.rcut, 0.01, MAX_CUTOFF);
    rule->search_radius = rule->cutoff;
    rule->smooth_from = setting_number(scope, block->rcut_smth_key, block->in_model.rcut_smth,
                                       -MAX_CUTOFF, MAX_CUTOFF);
    if (rule->smooth_from >= rule->cutoff)
        setting_fail(scope, block->rcut_smth_key, "expected less than %s", block->rcut_key);
    PoolMark mark = stream_mark(loader->stream);
    load_slots(environment, scope, block);
    load_exclusions(rule, scope, spec);
    load_normalizers(environment, scope, spec->unnormalized ? 0 : block->radial ? 1 : 4);
    environment->has_slots = block->by_type || !loader->conventions->sel_only_normalizes;
    if (!environment->has_slots)
        rule->max_neighbors = rule->slots = MAX_SLOTS - 1;
    stream_rewind(loader->stream, mark);
}

double environment_degree(const Environment *environment) {
    const double density = 0.12;   // atoms in a cubic Å; water has 0.10
    const double unit_ball = 4.19; // its volume, 4 pi / 3
    return fmin(environment->rule.slots, density * unit_ball * pow(environment->rule.cutoff, 3));
}

void environments_confine(Loader *loader, double cutoff, int slots) {
    for (Environment *each = loader->environments; each; each = each->next) {
        each->rule.search_radius =
            each->own_search_radius ? MIN(each->rule.search_radius, cutoff) : cutoff;
        if (each->type_slots)
            each->rule.max_neighbors =
                loader->conventions->sel_cuts_by_type_only ? INT32_MAX : slots;
    }
}
