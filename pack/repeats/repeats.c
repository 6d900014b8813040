#include "pack/repeats/repeats.h"

#include "base/util.h"
#include "formats/data/arrays/padding.h"
#include "pack/repeats/profile_tree.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#define CELL_WIDTH (16 * REPEAT_TOLERANCE)
#define GRID_SHIFT 0.37   // keeps round numbers off the borders
enum { SMALL_CROWD = 8 }; // is compared pair by pair

// A frame in a cell.
typedef struct {
    uint64_t kind, cell;
    uint32_t content[3]; // a hash of the values
    uint32_t frame;
} CellEntry;

static int compare_entries(const void *first, const void *second) {
    const CellEntry *a = first, *b = second;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->cell != b->cell)
        return a->cell < b->cell ? -1 : 1;
    int order = memcmp(a->content, b->content, sizeof a->content);
    return order ? order : (a->frame > b->frame) - (a->frame < b->frame);
}

void repeats_init(Repeats *repeats, bool with_labels, Budget *budget) {
    Arena arena = {.budget = budget, .block_bytes = 64 * KIB};
    *repeats = (Repeats){
        .arena = arena,
        .scratch = arena,
        .types.arena = &repeats->arena,
        .values = value_file_new(with_labels, budget),
        .cells = {.arena = &repeats->arena, .size = sizeof(CellEntry), .compare = compare_entries},
        .classes = frame_classes_new(budget)};
}

void repeats_close(Repeats *repeats) {
    disk_sort_close(&repeats->cells);
    value_file_close(&repeats->values);
    disk_array_free(&repeats->classes.steps);
    arena_free(&repeats->arena);
    arena_free(&repeats->scratch);
}

int repeats_type(Repeats *repeats, const Span *span, int type, Error *error) {
    char number[16];
    if (span->type_names)
        return names_add(&repeats->types, span->type_names[type], error);
    snprintf(number, sizeof number, "%d", type);
    return names_add(&repeats->types, number, error);
}

// Enters the frame in each cell within half the slack of its keys.
static bool add_to_cells(Repeats *repeats, const FrameValues *frame, CellEntry entry,
                         Error *error) {
    double keys[FRAME_KEYS], margin = frame_keys(&repeats->values, frame, keys) / 2;
    int32_t lowest[FRAME_KEYS], cell[FRAME_KEYS];
    unsigned at_border = 0;
    for (int key = 0; key < FRAME_KEYS; key++) {
        lowest[key] = (int32_t)floor((keys[key] - margin) / CELL_WIDTH + GRID_SHIFT);
        if ((keys[key] + margin) / CELL_WIDTH + GRID_SHIFT >= lowest[key] + 1)
            at_border |= 1U << key;
    }
    for (unsigned crossed = at_border;; crossed = (crossed - 1) & at_border) {
        for (int key = 0; key < FRAME_KEYS; key++)
            cell[key] = lowest[key] + (int32_t)(crossed >> key & 1);
        entry.cell = XXH3_64bits(cell, sizeof cell);
        if (!disk_sort_add(&repeats->cells, &entry, error))
            return false;
        if (!crossed)
            return true;
    }
}

static bool add_frame(Repeats *repeats, const Span *span, const int *numbers, Error *error) {
    FrameValues frame;
    CellEntry entry = {.frame = (uint32_t)repeats->frames++};
    if (!value_file_add(&repeats->values, span, numbers, &repeats->scratch, &frame, &entry.kind,
                        error))
        return false;
    XXH128_hash_t hash = XXH3_128bits(frame.values, frame_value_count(&frame) * sizeof(double));
    memcpy(entry.content, &hash, sizeof entry.content);
    return add_to_cells(repeats, &frame, entry, error);
}

bool repeats_add(Repeats *repeats, const Span *span, Error *error) {
    int numbers[MAX_TYPES];
    if (repeats->frames + span->frames > UINT32_MAX)
        return FAIL(error, "repeats can be sought in at most %u frames", UINT32_MAX);
    bool ok = true;
    for (int i = 0; ok && i < span->present_count; i++) {
        numbers[span->present[i]] = repeats_type(repeats, span, span->present[i], error);
        ok = numbers[span->present[i]] >= 0;
    }
    for (int frame = 0; ok && frame < span->frames; frame++) {
        Span real;
        arena_reset(&repeats->scratch, MIB);
        ok = frame_without_padding(span, frame, &repeats->scratch, &real, error) &&
             add_frame(repeats, &real, numbers, error);
    }
    return ok;
}

// An exact copy joins the class of its original at once, and is no candidate.
static bool link_cells(Repeats *repeats, FrameClasses *candidates, Error *error) {
    CellEntry entry, original = {0};
    Next next = NEXT_READY;
    for (bool started = false;
         (next = disk_sort_next(&repeats->cells, &entry, error)) == NEXT_READY; started = true) {
        bool same_cell = started && entry.kind == original.kind && entry.cell == original.cell;
        bool is_copy = same_cell && !memcmp(entry.content, original.content, sizeof entry.content);
        if (same_cell)
            frame_classes_join(is_copy ? &repeats->classes : candidates, original.frame,
                               entry.frame);
        if (!is_copy)
            original = entry;
    }
    disk_sort_close(&repeats->cells);
    return next == NEXT_END;
}

typedef struct {
    uint32_t first, frame; // of some linked candidates, and another of them
} Member;

static int compare_members(const void *first, const void *second) {
    const Member *a = first, *b = second;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->frame > b->frame) - (a->frame < b->frame);
}

static bool list_crowds(Repeats *repeats, DiskSort *sorted, Error *error) {
    FrameClasses candidates = frame_classes_new(repeats->arena.budget);
    bool ok = link_cells(repeats, &candidates, error);
    for (int64_t frame = 0; ok && frame < repeats->frames; frame++) {
        Member member = {.first = (uint32_t)frame_classes_first(&candidates, frame),
                         .frame = (uint32_t)frame};
        ok = member.first == frame || disk_sort_add(sorted, &member, error);
    }
    ok = ok && disk_array_check(&candidates.steps, error);
    disk_array_free(&candidates.steps);
    return ok;
}

// As profile_tree_join.
static bool join_pairs(Repeats *repeats, DiskArray *members, int count, Error *error) {
    FrameClasses *classes = &repeats->classes;
    uint32_t frames[SMALL_CROWD];
    for (int i = 0; i < count; i++) {
        disk_array_get(members, i, &frames[i]);
        for (int earlier = 0; earlier < i; earlier++) {
            int64_t own = frame_classes_first(classes, frames[i]);
            int64_t other = frame_classes_first(classes, frames[earlier]);
            bool match = false;
            if (repeats->values.with_labels ? own != frames[i] || other != frames[earlier]
                                            : own == other)
                continue;
            if (!frames_match(&repeats->values, frames[i], frames[earlier], &repeats->scratch,
                              &match, error))
                return false;
            if (match)
                frame_classes_join(classes, own, other);
        }
    }
    return true;
}

static bool search_crowds(Repeats *repeats, DiskSort *sorted, DiskArray *members, Error *error) {
    Member member;
    Next next = disk_sort_next(sorted, &member, error);
    while (next == NEXT_READY) {
        uint32_t first = member.first;
        int64_t count = 0;
        disk_array_set(members, count++, &first);
        for (; next == NEXT_READY && member.first == first;
             next = disk_sort_next(sorted, &member, error))
            disk_array_set(members, count++, &member.frame);
        if (next == NEXT_FAILED || !disk_array_check(members, error) ||
            !(count <= SMALL_CROWD
                  ? join_pairs(repeats, members, (int)count, error)
                  : profile_tree_join(&repeats->values, members, count, &repeats->classes,
                                      &repeats->scratch, error)))
            return false;
    }
    return next == NEXT_END && disk_array_check(members, error);
}

bool repeats_find(Repeats *repeats, Error *error) {
    Budget *budget = repeats->arena.budget;
    Arena arena = {.budget = budget};
    DiskSort sorted = {.arena = &arena, .size = sizeof(Member), .compare = compare_members};
    DiskArray members = disk_array_new(sizeof(uint32_t), disk_array_share(budget), budget);
    bool ok = list_crowds(repeats, &sorted, error) &&
              search_crowds(repeats, &sorted, &members, error) &&
              disk_array_check(&repeats->classes.steps, error);
    disk_array_free(&members);
    disk_sort_close(&sorted);
    arena_free(&arena);
    value_file_close(&repeats->values);
    return ok;
}
