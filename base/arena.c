#include "base/arena.h"

#include "base/util.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Under AddressSanitizer, free space and a gap after each allocation are off limits.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GUARD_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
enum { GUARD_BYTES = 0 };
#endif

enum {
    DEFAULT_BLOCK_BYTES = 16 * 1024,
    LINE_BYTES = 64,          // of a cache line
    LINE_ALIGNED_BYTES = 256, // from here on, allocations start at a line
    LEAST_ALIGNMENT = 16
};

// Apart from its data, which may be on a GPU.
struct ArenaBlock {
    ArenaBlock *next;
    char *data;
    void *allocation; // that the data lies in
    size_t bytes;
    bool is_optional;
};

static void free_block(Budget *budget, ArenaBlock *block) {
    if (block->data) {
        ASAN_UNPOISON_MEMORY_REGION(block->data, block->bytes);
        (budget && budget->release ? budget->release : free)(block->allocation);
    }
    (block->is_optional ? budget_refund_optional : budget_refund)(budget, block->bytes);
    free(block);
}

// Huge pages save most of the time that the kernel takes to hand out a large block. This aligns by
// hand because the hole that posix_memalign leaves is too small for the next block of the same
// size.
static void allocate_on_host(ArenaBlock *block) {
    const size_t huge = 2 * MIB, alignment = block->bytes >= huge ? huge : LINE_BYTES;
    char *start = block->allocation = malloc(block->bytes + alignment);
    block->data = start ? start + -(uintptr_t)start % alignment : NULL;
    if (start && block->bytes >= huge)
        madvise(block->data, block->bytes / huge * huge, MADV_HUGEPAGE);
}

static ArenaBlock *new_block(const Arena *arena, size_t bytes, Error *error) {
    Budget *budget = arena->budget;
    if (arena->gate)
        arena->gate->pass(arena->gate, bytes);
    ArenaBlock *block = calloc(1, sizeof *block);
    if (!block) {
        error_no_memory(error);
        return NULL;
    }
    if (!(arena->is_optional ? budget_charge_optional : budget_charge)(budget, bytes, error)) {
        free(block);
        return NULL;
    }
    block->bytes = bytes;
    block->is_optional = arena->is_optional;
    if (budget && budget->allocate)
        block->data = block->allocation = budget->allocate(bytes);
    else
        allocate_on_host(block);
    if (!block->data) {
        error_set(error, "out of %s memory: the system refused %zu MiB more",
                  budget ? budget->kind : "host", DIVIDE_UP(bytes, MIB));
        error->code = ERROR_OUT_OF_MEMORY;
        free_block(budget, block);
        return NULL;
    }
    ASAN_POISON_MEMORY_REGION(block->data, bytes);
    return block;
}

// Moves the top to the next block, which is replaced if it is too small.
static bool advance(Arena *arena, size_t bytes, Error *error) {
    ArenaBlock **link = arena->top.block ? &arena->top.block->next : &arena->first;
    if (*link && (*link)->bytes < bytes) {
        ArenaBlock *small = *link;
        *link = small->next;
        free_block(arena->budget, small);
    }
    if (!*link || (*link)->bytes < bytes) {
        size_t least = arena->block_bytes ? arena->block_bytes : DEFAULT_BLOCK_BYTES;
        least = MAX(least, arena->first_bytes);
        arena->first_bytes = 0;
        ArenaBlock *block = new_block(arena, ROUND_UP(MAX(bytes, least), KIB), error);
        if (!block)
            return false;
        block->next = *link;
        *link = block;
    }
    arena->top = (ArenaMark){.block = *link, .used = 0, .total = arena->top.total};
    return true;
}

void *arena_alloc(Arena *arena, size_t count, size_t size, Error *error) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        error_set(error, "out of memory: %zu items of %zu bytes were asked for", count, size);
        return NULL;
    }
    size_t alignment = bytes >= LINE_ALIGNED_BYTES ? LINE_BYTES : LEAST_ALIGNMENT;
    size_t start = (arena->top.used + alignment - 1) & ~(alignment - 1);
    if (!arena->top.block || start + bytes + GUARD_BYTES > arena->top.block->bytes) {
        if (!advance(arena, bytes + GUARD_BYTES, error))
            return NULL;
        start = 0;
    }
    arena->top.total += start + bytes + GUARD_BYTES - arena->top.used;
    arena->peak = MAX(arena->peak, arena->top.total);
    arena->top.used = start + bytes + GUARD_BYTES;
    char *result = arena->top.block->data + start;
    ASAN_UNPOISON_MEMORY_REGION(result, bytes);
    return result;
}

void *arena_zeroed(Arena *arena, size_t count, size_t size, Error *error) {
    void *result = arena_alloc(arena, count, size, error);
    return result ? memset(result, 0, count * size) : NULL;
}

void *arena_copy(Arena *arena, const void *data, size_t bytes, Error *error) {
    void *result = arena_alloc(arena, bytes, 1, error);
    return result && bytes ? memcpy(result, data, bytes) : result;
}

char *arena_printf(Arena *arena, Error *error, const char *format, ...) {
    char short_text[256];
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(short_text, sizeof short_text, format, arguments) + 1;
    va_end(arguments);
    if (bytes <= sizeof short_text)
        return arena_copy(arena, short_text, bytes, error);
    char *text = arena_alloc(arena, bytes, 1, error);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, bytes, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *arena_grow(Arena *arena, void *items, size_t count, size_t size, Error *error) {
    enum { FIRST_CAPACITY = 4 };
    bool full = count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);
    if (!full)
        return items;
    void *larger = arena_alloc(arena, MAX(2 * count, FIRST_CAPACITY), size, error);
    return larger && count ? memcpy(larger, items, count * size) : larger;
}

size_t arena_held(const Arena *arena) {
    size_t bytes = 0;
    for (const ArenaBlock *block = arena->first; block; block = block->next)
        bytes += block->bytes;
    return bytes;
}

void arena_rewind(Arena *arena, ArenaMark mark) {
    if (GUARD_BYTES && arena->top.block) {
        size_t used = mark.used;
        for (ArenaBlock *block = mark.block ? mark.block : arena->first;; block = block->next) {
            size_t end = block == arena->top.block ? arena->top.used : block->bytes;
            ASAN_POISON_MEMORY_REGION(block->data + used, end - used);
            used = 0;
            if (block == arena->top.block)
                break;
        }
    }
    arena->top = mark;
}

void arena_reset(Arena *arena, size_t keep_bytes) {
    arena_rewind(arena, (ArenaMark){0});
    arena->peak = arena->first_bytes = 0;
    for (ArenaBlock **link = &arena->first; *link;) {
        ArenaBlock *block = *link;
        if (block->bytes <= keep_bytes) {
            keep_bytes -= block->bytes;
            link = &block->next;
        } else {
            *link = block->next;
            free_block(arena->budget, block);
        }
    }
}

void arena_recycle(Arena *arena, size_t keep_bytes) {
    bool several = arena->first && arena->first->next;
    size_t wanted = several ? arena->peak + arena->peak / 4 : arena->first_bytes;
    arena_reset(arena, several ? 0 : keep_bytes);
    arena->first_bytes = wanted <= keep_bytes ? wanted : 0;
}

void arena_free(Arena *arena) {
    arena_reset(arena, 0);
}
