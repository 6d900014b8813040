#include "formats/pack/pack_order.h"

#include "base/util.h"

#include <malloc.h>
#include <stdlib.h>

#define CACHE_BYTES (48 * MIB)

struct CachedSet {
    SetInfo info;
    Arena arena;
    StoredSet *decoded; // NULL unless it is in the cache
    int64_t next_use;
};

static int compare_pieces(const void *first, const void *second) {
    const Run *a = ((const Piece *)first)->run, *b = ((const Piece *)second)->run;
    if (a->system != b->system)
        return a->system < b->system ? -1 : 1;
    return (a->first_frame > b->first_frame) - (a->first_frame < b->first_frame);
}

static bool read_sets(PackOrder *order, Error *error) {
    for (;;) {
        CachedSet set = {.arena = {.budget = order->arena.budget, .block_bytes = KIB}};
        Next next = pack_file_next_set(order->pack, &order->arena, &set.info, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        order->piece_count += set.info.run_count;
        if (!ARENA_PUSH(&order->arena, order->sets, order->set_count, set, error))
            return false;
    }
}

static bool sort_pieces(PackOrder *order, Error *error) {
    Piece *piece = order->pieces;
    for (int set = 0; set < order->set_count; set++) {
        const SetInfo *info = &order->sets[set].info;
        for (int i = 0, row = 0; i < info->run_count; row += info->runs[i++].frames)
            *piece++ = (Piece){.run = &info->runs[i], .set = set, .row = row};
    }
    qsort(order->pieces, order->piece_count, sizeof(Piece), compare_pieces);
    for (int64_t i = 0; i < order->piece_count; i++) {
        const Run *run = order->pieces[i].run, *last = i ? order->pieces[i - 1].run : NULL;
        if (run->system >= order->pack->summary.systems ||
            (last && last->system == run->system &&
             last->first_frame + last->frames > run->first_frame))
            return pack_file_damaged(order->pack->name, error);
        order->pieces[i].first = order->frames;
        order->frames += run->frames;
    }
    for (int64_t i = order->piece_count - 1; i >= 0; i--) {
        CachedSet *set = &order->sets[order->pieces[i].set];
        order->pieces[i].next_use = set->next_use;
        set->next_use = i;
    }
    int64_t missing = order->frames;
    for (int i = 0; i < order->pack->summary.group_count; i++)
        missing -= order->pack->summary.groups[i].frames;
    return !missing || pack_file_damaged(order->pack->name, error);
}

bool pack_order_open(PackOrder *order, PackFile *pack, Error *error) {
    Budget *budget = pack->arena.budget;
    *order = (PackOrder){.pack = pack,
                         .arena = {.budget = budget, .block_bytes = 64 * KIB},
                         .scratch = {.budget = budget, .block_bytes = MIB},
                         .cache_limit = budget ? MIN(budget->limit / 8, CACHE_BYTES) : CACHE_BYTES};
    // Sets of all sizes come and go. On the heap, the holes would take several times the cache.
    mallopt(M_MMAP_THRESHOLD, 64 * KIB);
    if (pack->summary.is_shard)
        return FAIL(error, "%s is one shard of a pack; name the manifest instead", pack->name);
    if (!read_sets(order, error))
        return false;
    order->pieces = ARENA_ARRAY(&order->arena, Piece, order->piece_count, error);
    order->cached = ARENA_ARRAY(&order->arena, int, order->set_count, error);
    return order->pieces && order->cached && sort_pieces(order, error);
}

static void evict(PackOrder *order, int slot) {
    CachedSet *set = &order->sets[order->cached[slot]];
    order->cached[slot] = order->cached[--order->cached_count];
    order->cached_bytes -= set->decoded->bytes;
    set->decoded = NULL;
    arena_free(&set->arena);
}

void pack_order_rewind(PackOrder *order) {
    while (order->cached_count)
        evict(order, 0);
    order->piece = order->taken = 0;
}

void pack_order_close(PackOrder *order) {
    pack_order_rewind(order);
    arena_free(&order->arena);
    arena_free(&order->scratch);
}

// Drops the sets that are used up, and then those whose turn is furthest away.
static void make_room(PackOrder *order) {
    for (int slot = order->cached_count - 1; slot >= 0; slot--)
        if (!order->sets[order->cached[slot]].next_use)
            evict(order, slot);
    while (order->cached_bytes > order->cache_limit) {
        int last = 0;
        for (int slot = 1; slot < order->cached_count; slot++)
            if (order->sets[order->cached[slot]].next_use >
                order->sets[order->cached[last]].next_use)
                last = slot;
        evict(order, last);
    }
}

// Only the values are kept, not the chunks that they came from.
static bool decode(PackOrder *order, int index, Error *error) {
    CachedSet *set = &order->sets[index];
    StoredSet read;
    make_room(order);
    bool ok = stored_set_read(order->pack, &set->info, NULL, &order->scratch, &read, error) &&
              stored_set_decode(&read, &order->scratch, error);
    read.bytes = 0;
    for (int i = 0; ok && i <= read.whole.array_count; i++) {
        Array *array = &read.arrays[i];
        int rows = i == 0 && read.layout == LAYOUT_STANDARD ? 1 : set->info.frames;
        read.bytes += rows * array_row_bytes(array);
        array->name = pack_group(order->pack, &set->info)->arrays[i].name;
        array->data = arena_copy(&set->arena, array->data, rows * array_row_bytes(array), error);
        ok = array->data != NULL;
    }
    ok = ok && (read.arrays = arena_copy(&set->arena, read.arrays,
                                         (read.whole.array_count + 1) * sizeof(Array), error));
    set->decoded = ok ? arena_copy(&set->arena, &read, sizeof read, error) : NULL;
    if (!set->decoded) {
        arena_free(&set->arena);
        return false;
    }
    order->cached[order->cached_count++] = index;
    order->cached_bytes += read.bytes;
    return true;
}

int64_t pack_order_count(const PackOrder *order, int64_t system, int64_t end) {
    int64_t count = 0;
    for (int64_t i = order->piece, skip = order->taken; i < order->piece_count; i++, skip = 0) {
        const Run *run = order->pieces[i].run;
        if (run->system != system || run->first_frame + skip >= end)
            break;
        count += MIN(run->frames, end - run->first_frame) - skip;
    }
    return count;
}

Next pack_order_next(PackOrder *order, int64_t most, Span *span, Error *error) {
    if (order->piece == order->piece_count)
        return NEXT_END;
    const Piece *piece = &order->pieces[order->piece];
    CachedSet *set = &order->sets[piece->set];
    arena_reset(&order->scratch, 8 * MIB);
    if (!set->decoded && !decode(order, piece->set, error))
        return NEXT_FAILED;
    set->next_use = piece->next_use;
    *span = stored_set_span(set->decoded, piece->run);
    span->first_frame += order->taken;
    span->frames = (int)MIN(span->frames - order->taken, most);
    if (!stored_set_fill(set->decoded, piece->row + order->taken, &order->scratch, span, error))
        return NEXT_FAILED;
    order->taken += span->frames;
    if (order->taken == piece->run->frames) {
        order->piece++;
        order->taken = 0;
    }
    return NEXT_READY;
}

void pack_order_report(const PackOrder *order, const Progress *progress) {
    if (order->piece == order->piece_count || !progress->due(progress->context))
        return;
    int64_t frames = order->pieces[order->piece].first;
    progress->report(progress->context, frames, (double)frames / (double)order->frames);
}

const Piece *pack_order_find(const PackOrder *order, int64_t frame) {
    int64_t low = 0, high = order->piece_count - 1;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (order->pieces[middle].first <= frame)
            low = middle;
        else
            high = middle - 1;
    }
    return &order->pieces[low];
}

int pack_order_input(const PackOrder *order, const Piece *piece) {
    return pack_group(order->pack, &order->sets[piece->set].info)->input;
}
