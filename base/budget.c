#include "base/budget.h"

#include "base/machine.h"
#include "base/util.h"

#include <malloc.h>
#include <math.h>

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define ADD(field, amount) __atomic_add_fetch(&(field), amount, __ATOMIC_RELAXED)
#define SUBTRACT(field, amount) __atomic_sub_fetch(&(field), amount, __ATOMIC_RELAXED)
#define REPLACE(field, old, new)                                                                   \
    __atomic_compare_exchange_n(&(field), &(old), new, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)

#define WATCH_STEP MIB // resident memory is read once for this much that is charged

void raise_peak(size_t *peak, size_t value) { // NOLINT(readability-non-const-parameter)
    for (size_t old = LOAD(*peak); old < value && !REPLACE(*peak, old, value);)
        continue;
}

static bool refuse(const Budget *budget, size_t bytes, Error *error) {
    error_set(error, "out of %s memory: at least %zu MiB are needed and %zu MiB allowed (%s)",
              budget->kind, DIVIDE_UP(bytes, MIB), budget->limit / MIB, budget->option);
    error->code = ERROR_OUT_OF_MEMORY;
    return false;
}

// What is freed stays resident in the heap's holes. They are emptied only when they could take the
// process past its limit, since each page then costs a fault.
static void trim(Budget *budget) {
    size_t freed = LOAD(budget->freed);
    malloc_trim(0);
    for (size_t now = LOAD(budget->freed); !REPLACE(budget->freed, now, now - MIN(now, freed));)
        continue;
}

// The last defence, against a library that takes more than was charged for it.
static bool check_resident(Budget *budget, size_t bytes, Error *error) {
    if (!budget->is_watched || ADD(budget->unwatched, bytes) % WATCH_STEP >= bytes ||
        machine_resident_bytes() + bytes + WATCH_STEP <= budget->limit)
        return true;
    trim(budget);
    size_t wanted = machine_resident_bytes() + bytes + WATCH_STEP;
    return wanted <= budget->limit || refuse(budget, wanted, error);
}

// A charge that fails never shows in `used`, where it could make another thread's fail.
static bool count(Budget *budget, size_t bytes, Error *error) {
    size_t used = LOAD(budget->used);
    do
        if (used + bytes > budget->limit)
            return refuse(budget, used + bytes, error);
    while (!REPLACE(budget->used, used, used + bytes));
    raise_peak(&budget->peak, used + bytes);
    return true;
}

bool budget_try(Budget *budget, size_t bytes, Error *error) {
    Budget *whole = budget->parent ? budget->parent : budget;
    if (!check_resident(whole, bytes, error) || !count(whole, bytes, error))
        return false;
    if (budget->parent)
        raise_peak(&budget->peak, ADD(budget->used, bytes));
    if (!whole->allocate && LOAD(whole->used) + LOAD(whole->freed) > whole->limit)
        trim(whole);
    return true;
}

bool budget_charge_optional(Budget *budget, size_t bytes, Error *error) {
    return !budget || budget_try(budget, bytes, error) ||
           (budget->make_room && budget->make_room(budget->context, budget, bytes, error));
}

void budget_refund_optional(Budget *budget, size_t bytes) {
    for (; budget; budget = budget->parent) {
        ADD(budget->freed, bytes);
        SUBTRACT(budget->used, bytes);
    }
}

bool budget_charge(Budget *budget, size_t bytes, Error *error) {
    if (!budget_charge_optional(budget, bytes, error))
        return false;
    if (budget)
        raise_peak(&budget->needed_peak, ADD(budget->needed, bytes));
    return true;
}

void budget_refund(Budget *budget, size_t bytes) {
    if (budget)
        SUBTRACT(budget->needed, bytes);
    budget_refund_optional(budget, bytes);
}

size_t budget_left(const Budget *budget) {
    const Budget *whole = budget->parent ? budget->parent : budget;
    size_t used = LOAD(whole->used);
    return whole->limit - MIN(used, whole->limit);
}

size_t budget_share(size_t limit) {
    return MAX((size_t)sqrt((double)limit * MIB) / 2, limit / 64);
}
