#include "tools/cli/budget.h"

#include "base/machine.h"
#include "base/util.h"

#include <malloc.h>

// Code that is paged in later, HDF5's caches, and the libraries' small allocations.
#define LIBRARY_BYTES (8 * MIB)
// Threads spread those allocations over several heaps, each with holes of its own.
#define HEAP_BYTES (4 * MIB)
enum { HEAPS_PER_CORE = 8 }; // the C library's own limit

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { IS_SANITIZED = true }; // most resident memory is then the sanitizer's
#else
enum { IS_SANITIZED = false };
#endif

bool host_budget_start(Budget *budget, size_t cap, Error *error) {
    budget->limit = cap ? cap : machine_memory() / 10 * 9;
    size_t heaps = CLAMP(budget_share(budget->limit) / HEAP_BYTES, 1,
                         HEAPS_PER_CORE * (size_t)machine_cores());
    mallopt(M_ARENA_MAX, (int)heaps);
    // By default this threshold rises, and with it the free space that each heap keeps at its end.
    mallopt(M_MMAP_THRESHOLD, 512 * KIB);
    bool ok = host_budget_update(budget, error) &&
              budget_charge_optional(budget, (heaps - 1) * HEAP_BYTES, error);
    budget->is_watched = cap && !IS_SANITIZED;
    return ok;
}

bool host_budget_update(Budget *budget, Error *error) {
    size_t held = machine_resident_bytes() + LIBRARY_BYTES;
    bool is_watched = budget->is_watched;
    budget->is_watched = false; // this is resident already
    bool ok = budget_charge(budget, held - MIN(held, budget->needed), error);
    budget->is_watched = is_watched;
    return ok;
}
