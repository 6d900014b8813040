#include "formats/data/pack/pack_order.h"

#include "base/files/disk_sort.h"
#include "base/util.h"

#include <malloc.h>
#include <string.h>

#define CACHE_BYTES (48 * MIB)
enum { CELL_BYTES = 16 }; // an item of the order's bytes

// A SetInfo without its runs.
typedef struct {
    int shard, group, number, frames;
    int64_t hashes; // where they start among the order's bytes
    int64_t first_use;
    CachedSet *cached; // NULL unless it is decoded
} SetEntry;

struct CachedSet {
    CachedSet *next;
    Arena arena; // holds all of this
    size_t bytes;
    int set;
    int64_t next_use;
    StoredSet decoded;
};

static int64_t put_cells(PackOrder *order, const void *data, size_t bytes) {
    const int64_t start = order->byte_cells;
    for (size_t done = 0; done < bytes; done += CELL_BYTES) {
        char cell[CELL_BYTES] = {0};
        memcpy(cell, (const char *)data + done, MIN(bytes - done, CELL_BYTES));
        disk_array_set(&order->bytes, order->byte_cells++, cell);
    }
    return start;
}

static bool check_arrays(const PackOrder *order, Error *error) {
    return disk_array_check(&order->sets, error) && disk_array_check(&order->runs, error) &&
           disk_array_check(&order->bytes, error) && group_table_check(&order->pack->groups, error);
}

// Into the scratch arena. NULL if this or anything before it could not be read.
static void *get_cells(PackOrder *order, int64_t start, size_t bytes, Error *error) {
    char *data = arena_alloc(&order->scratch, DIVIDE_UP(bytes, CELL_BYTES), CELL_BYTES, error);
    for (size_t done = 0; data && done < bytes; done += CELL_BYTES)
        disk_array_get(&order->bytes, start++, data + done);
    return check_arrays(order, error) ? data : NULL;
}

static PackedRun get_run(PackOrder *order, int64_t index) {
    PackedRun packed;
    disk_array_get(&order->runs, index, &packed);
    return packed;
}

static SetEntry get_set(PackOrder *order, int index) {
    SetEntry entry;
    disk_array_get(&order->sets, index, &entry);
    return entry;
}

static GroupInfo group_of(const PackOrder *order, const SetEntry *entry) {
    return summary_group(&order->pack->shards[entry->shard].summary, entry->group);
}

static int compare_runs(const void *first, const void *second) {
    const PlacedRun *a = first, *b = second;
    if (a->system != b->system)
        return a->system < b->system ? -1 : 1;
    return (a->first_frame > b->first_frame) - (a->first_frame < b->first_frame);
}

static bool read_sets(PackOrder *order, DiskSort *runs, Error *error) {
    for (int set = 0;; set++) {
        SetInfo info;
        arena_reset(&order->scratch, MIB);
        Next next = pack_file_next_set(order->pack, &order->scratch, &info, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        SetEntry entry = {.shard = info.shard,
                          .group = info.group,
                          .number = info.number,
                          .frames = info.frames,
                          .hashes = put_cells(order, info.hashes,
                                              info.group_info.array_count * sizeof(uint64_t))};
        disk_array_set(&order->sets, set, &entry);
        for (int i = 0, row = 0; i < info.run_count; row += info.runs[i++].frames) {
            const Run *run = &info.runs[i];
            size_t path_bytes = strlen(run->path) + 1;
            PlacedRun placed = {.system = run->system,
                                .first_frame = run->first_frame,
                                .path = put_cells(order, run->path, path_bytes),
                                .path_bytes = (int)path_bytes,
                                .frames = run->frames,
                                .set = set,
                                .row = row};
            if (!disk_sort_add(runs, &placed, error))
                return false;
        }
    }
}

static bool list_runs(PackOrder *order, DiskSort *runs, Error *error) {
    const PackFile *pack = order->pack;
    Next next = NEXT_READY;
    for (PlacedRun run, last = {.system = -1};
         (next = disk_sort_next(runs, &run, error)) == NEXT_READY; last = run) {
        if (run.system >= pack->summary.systems ||
            (last.system == run.system && last.first_frame + last.frames > run.first_frame))
            return pack_file_damaged(pack->name, error);
        disk_array_set(&order->runs, order->run_count++,
                       &(PackedRun){.run = run, .first = order->frames});
        order->frames += run.frames;
    }
    return next == NEXT_END &&
           (order->frames == pack->summary.frames || pack_file_damaged(pack->name, error));
}

static void link_uses(PackOrder *order) {
    for (int64_t i = order->run_count - 1; i >= 0; i--) {
        PackedRun packed = get_run(order, i);
        SetEntry entry = get_set(order, packed.run.set);
        packed.next_use = entry.first_use;
        entry.first_use = i;
        disk_array_set(&order->runs, i, &packed);
        disk_array_set(&order->sets, packed.run.set, &entry);
    }
}

static void move_to(PackOrder *order, int64_t place) {
    order->place = place;
    order->taken = 0;
    if (!pack_order_ended(order))
        order->current = get_run(order, place);
}

bool pack_order_open(PackOrder *order, PackFile *pack, Error *error) {
    Budget *budget = pack->arena.budget;
    const size_t memory = disk_array_share(budget) / 2;
    *order = (PackOrder){.pack = pack,
                         .scratch = {.budget = budget, .block_bytes = MIB},
                         .sets = disk_array_new(sizeof(SetEntry), memory, budget),
                         .runs = disk_array_new(sizeof(PackedRun), memory, budget),
                         .bytes = disk_array_new(CELL_BYTES, memory, budget),
                         .cache_limit = budget ? MIN(budget->limit / 8, CACHE_BYTES) : CACHE_BYTES};
    // Sets of all sizes come and go. On the heap, the holes would take several times the cache.
    mallopt(M_MMAP_THRESHOLD, 64 * KIB);
    if (pack->summary.is_shard)
        return FAIL(error, "%s is one shard of a pack; name the manifest instead", pack->name);
    Arena arena = {.budget = budget};
    DiskSort runs = {.arena = &arena, .size = sizeof(PlacedRun), .compare = compare_runs};
    bool ok = read_sets(order, &runs, error) && list_runs(order, &runs, error);
    disk_sort_close(&runs);
    arena_free(&arena);
    if (!ok)
        return false;
    link_uses(order);
    move_to(order, 0);
    return check_arrays(order, error);
}

static void mark_cached(PackOrder *order, int set, CachedSet *cached) {
    SetEntry entry = get_set(order, set);
    entry.cached = cached;
    disk_array_set(&order->sets, set, &entry);
}

static void evict(PackOrder *order, CachedSet **link) {
    CachedSet set = **link;
    *link = set.next;
    order->cached_bytes -= set.bytes;
    mark_cached(order, set.set, NULL);
    arena_free(&set.arena);
}

void pack_order_rewind(PackOrder *order) {
    while (order->cached)
        evict(order, &order->cached);
    move_to(order, 0);
}

void pack_order_close(PackOrder *order) {
    while (order->cached)
        evict(order, &order->cached);
    disk_array_free(&order->sets);
    disk_array_free(&order->runs);
    disk_array_free(&order->bytes);
    arena_free(&order->scratch);
}

// Drops the sets that are used up, and then those whose turn is furthest away.
static void make_room(PackOrder *order) {
    for (CachedSet **link = &order->cached; *link;)
        if ((*link)->next_use)
            link = &(*link)->next;
        else
            evict(order, link);
    while (order->cached && order->cached_bytes > order->cache_limit) {
        CachedSet **last = &order->cached;
        for (CachedSet **link = last; *link; link = &(*link)->next)
            if ((*link)->next_use > (*last)->next_use)
                last = link;
        evict(order, last);
    }
}

// Only the values are kept, not the chunks that they came from.
static bool keep_values(StoredSet *set, Arena *arena, Error *error) {
    for (int i = 0; i <= set->whole.array_count; i++) {
        Array *array = &set->arrays[i];
        int rows = i == 0 && set->layout == LAYOUT_STANDARD ? 1 : set->info.frames;
        array->name = set->info.group_info.arrays[i].name;
        array->data = arena_copy(arena, array->data, rows * array_row_bytes(array), error);
        if (!array->data)
            return false;
    }
    set->arrays =
        arena_copy(arena, set->arrays, (set->whole.array_count + 1) * sizeof(Array), error);
    return set->arrays != NULL;
}

// NULL on failure.
static CachedSet *find_decoded(PackOrder *order, int index, Error *error) {
    const SetEntry entry = get_set(order, index);
    if (entry.cached)
        return entry.cached;
    make_room(order);
    SetInfo info = {.shard = entry.shard,
                    .group = entry.group,
                    .number = entry.number,
                    .frames = entry.frames,
                    .group_info = group_of(order, &entry)};
    info.hashes =
        get_cells(order, entry.hashes, info.group_info.array_count * sizeof(uint64_t), error);
    Arena arena = {.budget = order->scratch.budget, .block_bytes = KIB};
    StoredSet set;
    bool ok = info.hashes &&
              stored_set_read(order->pack, &info, NULL, &order->scratch, &set, error) &&
              stored_set_decode(&set, &order->scratch, error) && keep_values(&set, &arena, error);
    CachedSet *cached = ok ? ARENA_ARRAY(&arena, CachedSet, 1, error) : NULL;
    if (!cached) {
        arena_free(&arena);
        return NULL;
    }
    *cached = (CachedSet){.next = order->cached,
                          .arena = arena,
                          .bytes = arena_held(&arena),
                          .set = index,
                          .decoded = set};
    order->cached = cached;
    order->cached_bytes += cached->bytes;
    mark_cached(order, index, cached);
    return cached;
}

int64_t pack_order_count(PackOrder *order, int64_t system, int64_t end) {
    int64_t count = 0;
    for (int64_t i = order->place, skip = order->taken; i < order->run_count; i++, skip = 0) {
        const PlacedRun run = get_run(order, i).run;
        if (run.system != system || run.first_frame + skip >= end)
            break;
        count += MIN(run.frames, end - run.first_frame) - skip;
    }
    return count;
}

Next pack_order_next(PackOrder *order, int64_t most, Span *span, Error *error) {
    if (pack_order_ended(order))
        return NEXT_END;
    const PlacedRun placed = order->current.run;
    arena_reset(&order->scratch, 8 * MIB);
    Run run = {.system = placed.system,
               .path = get_cells(order, placed.path, placed.path_bytes, error),
               .first_frame = placed.first_frame + order->taken,
               .frames = (int)MIN(placed.frames - order->taken, most)};
    CachedSet *set = run.path ? find_decoded(order, placed.set, error) : NULL;
    if (!set)
        return NEXT_FAILED;
    set->next_use = order->current.next_use;
    *span = stored_set_span(&set->decoded, &run);
    if (!stored_set_fill(&set->decoded, placed.row + order->taken, &order->scratch, span, error))
        return NEXT_FAILED;
    order->taken += span->frames;
    if (order->taken == placed.frames)
        move_to(order, order->place + 1);
    return check_arrays(order, error) ? NEXT_READY : NEXT_FAILED;
}

void pack_order_report(const PackOrder *order, const Progress *progress) {
    if (pack_order_ended(order) || !progress->due(progress->context))
        return;
    int64_t frames = order->current.first;
    progress->report(progress->context, frames, (double)frames / (double)order->frames);
}

bool pack_order_find(PackOrder *order, int64_t frame, FrameSource *source, Error *error) {
    // Each run has a frame at least, which leaves few to search where most have only one.
    int64_t low = MAX(frame - (order->frames - order->run_count), 0);
    int64_t high = MIN(frame, order->run_count - 1);
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (get_run(order, middle).first <= frame)
            low = middle;
        else
            high = middle - 1;
    }
    const PackedRun packed = get_run(order, low);
    const SetEntry entry = get_set(order, packed.run.set);
    arena_reset(&order->scratch, 8 * MIB);
    source->input = group_of(order, &entry).input;
    source->frame = packed.run.first_frame + frame - packed.first;
    source->path = get_cells(order, packed.run.path, packed.run.path_bytes, error);
    return source->path != NULL;
}
