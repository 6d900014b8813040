// A cap on one kind of memory, shared by any number of arenas and threads.
//
// Memory is needed or optional. Optional memory only makes a job faster: threads, reading ahead,
// the pages of disk arrays. Each such use sizes itself from the limit, so what a job needs under
// one limit tells under which others it runs.
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct Budget Budget;

struct Budget {
    const char *kind;   // "host" or "GPU", for messages
    const char *option; // the option that sets the limit
    size_t limit;
    size_t used, peak;
    // Where blocks come from, aligned to 64 bytes. Both are NULL for host memory.
    void *(*allocate)(size_t bytes);
    void (*release)(void *block);

    Budget *parent;  // is charged too, but never asked to make room; may be NULL
    bool is_watched; // charges also fail if the process's resident memory is about to pass it
    size_t freed;    // since the C library last gave its free pages back
    size_t unwatched;

    // Called if a charge does not fit: frees what can be freed, and calls budget_try. May be NULL.
    bool (*make_room)(void *context, Budget *budget, size_t bytes, Error *error);
    void *context;

    // For --plan.
    size_t needed, needed_peak;
    size_t largest_item; // of any pipeline
    size_t disk_arrays, disk_array_peak;
};

// Count memory that no arena holds. They fail, and count nothing, if the limit would be passed.
// All accept a NULL budget.
bool budget_charge(Budget *budget, size_t bytes, Error *error);
void budget_refund(Budget *budget, size_t bytes);
bool budget_charge_optional(Budget *budget, size_t bytes, Error *error);
void budget_refund_optional(Budget *budget, size_t bytes);

// For Budget.make_room.
bool budget_try(Budget *budget, size_t bytes, Error *error);

size_t budget_left(const Budget *budget);

// What one optional use may take under this limit: 4 MiB of 64, 16 of 1,024, and 1/64 of more.
size_t budget_share(size_t limit);

// Sets `*peak` to `value` if that is higher, from any thread.
void raise_peak(size_t *peak, size_t value);
