#include "stats/engine/networks/network_set.h"

#include "base/util.h"

#include <stdlib.h>

// A batch has so many passes, to keep the threads busy, unless it would then have too many atoms.
enum { BATCH_PASSES = 16, MOST_BATCH_ATOMS = 8192 };

static bool make_room(void *context, Budget *budget, size_t bytes, Error *error) {
    const NetworkSet *set = context;
    for (int i = 0; i < set->count; i++)
        if (predictor_make_room(set->predictors[i], budget, bytes, error))
            return true;
    return false;
}

static bool refuse(const NetworkSpec *spec, Error *error) {
    const Error cause = *error;
    const bool advises = cause.code == ERROR_NOT_IMPLEMENTED && spec->advice;
    return FAIL_AS(error, cause.code, "%s: %s%s%s", spec->name, cause.message, advises ? "; " : "",
                   advises ? spec->advice : "");
}

bool network_set_open(NetworkSet *set, const NetworkSpec *specs, int count, const Backend *backend,
                      bool is_dry, int *threads, Budget *budget, Error *error) {
    *set = (NetworkSet){.backend = *backend,
                        .whole_budget = budget,
                        .budget = {.kind = budget->kind,
                                   .option = budget->option,
                                   .limit = SIZE_MAX / 2,
                                   .parent = is_dry ? NULL : budget},
                        .predictors = (Predictor **)calloc(count, sizeof(Predictor *))};
    if (!set->predictors)
        return FAIL_NO_MEMORY(error);
    if (!backend->on_host) {
        budget->is_watched = false; // CUDA's own memory is not under the cap
        *threads = gpu_share_memory(&set->backend, *threads);
    }
    if (is_dry)
        set->backend = dry_run_backend(&set->backend);
    for (; set->count < count; set->count++) {
        const NetworkSpec *spec = &specs[set->count];
        set->predictors[set->count] =
            predictor_open(spec->model, &set->backend, *threads, &set->budget, error);
        if (!set->predictors[set->count])
            return refuse(spec, error);
    }
    set->loading_bytes = set->budget.peak + (backend->on_host ? set->backend.memory.peak : 0);
    budget->make_room = is_dry ? NULL : make_room;
    budget->context = set;
    return true;
}

void network_set_close(NetworkSet *set) {
    if (set->whole_budget)
        set->whole_budget->make_room = NULL;
    for (int i = 0; i < set->count; i++)
        predictor_close(set->predictors[i]);
    free((void *)set->predictors);
    *set = (NetworkSet){0};
}

int64_t network_set_batch_atoms(const NetworkSet *set) {
    int64_t pass = 0;
    for (int i = 0; i < set->count; i++)
        pass = MAX(pass, network_pass_atoms(predictor_network(set->predictors[i])));
    return MAX(MIN(BATCH_PASSES * pass, MOST_BATCH_ATOMS), pass);
}

bool network_set_has_optional_tables(const NetworkSet *set) {
    for (int i = 0; i < set->count; i++)
        if (network_has_optional_tables(predictor_network(set->predictors[i])))
            return true;
    return false;
}

NetworkCost network_set_cost(const NetworkSet *set) {
    NetworkCost sum = {0};
    for (int i = 0; i < set->count; i++) {
        const NetworkCost cost = predictor_cost(set->predictors[i]);
        sum.multiply_adds += cost.multiply_adds;
        sum.seconds += cost.seconds;
    }
    return sum;
}

NetworkMemory network_set_memory(const NetworkSet *set) {
    NetworkMemory sum = {0};
    for (int i = 0; i < set->count; i++) {
        const NetworkMemory memory = predictor_memory(set->predictors[i]);
        sum.least.host += memory.least.host;
        sum.least.device += memory.least.device;
        sum.more.host += memory.more.host;
        sum.more.device += memory.more.device;
    }
    sum.least.host = MAX(sum.least.host, set->loading_bytes);
    return sum;
}
