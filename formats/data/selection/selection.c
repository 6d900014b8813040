#include "formats/data/selection/selection.h"

#include "base/util.h"
#include "formats/data/selection/list_file.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define SET(flag) __atomic_store_n(&(flag), true, __ATOMIC_RELAXED)

bool selection_add_pattern(Selection *selection, const char *text, bool include, Error *error) {
    Arena *arena = selection->entries.arena;
    char *copy = arena_printf(arena, error, "%s", text);
    if (!copy)
        return false;
    PathPattern pattern = {.text = list_file_tidy_path(copy), .include = include};
    return ARENA_PUSH(arena, selection->patterns, selection->pattern_count, pattern, error);
}

static bool add_entry(void *context, ListEntry entry, Error *error) {
    Selection *selection = context;
    Arena *arena = selection->entries.arena;
    int known = selection->entries.count;
    int index = names_add(&selection->entries, list_file_tidy_path(entry.name), error);
    if (index < 0 || (index == known &&
                      !ARENA_PUSH(arena, selection->exclusions, known, (ExcludedSystem){0}, error)))
        return false;
    ExcludedSystem *exclusion = &selection->exclusions[index];
    exclusion->whole |= entry.frame < 0;
    selection->has_whole |= exclusion->whole;
    return entry.frame < 0 ||
           ARENA_PUSH(arena, exclusion->frames, exclusion->frame_count, entry.frame, error);
}

static int compare_frames(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

bool selection_exclude_from(Selection *selection, const char *list, Error *error) {
    if (!list_file_read(list, true, add_entry, selection, error))
        return false;
    for (int i = 0; i < selection->entries.count; i++) {
        ExcludedSystem *exclusion = &selection->exclusions[i];
        if (exclusion->frame_count)
            qsort(exclusion->frames, exclusion->frame_count, sizeof(int64_t), compare_frames);
    }
    return true;
}

void selection_note_name(Selection *selection, const char *name) {
    int index = names_find(&selection->entries, name);
    if (index >= 0)
        SET(selection->exclusions[index].is_name);
    for (int i = 0; i < selection->pattern_count; i++)
        if (strcmp(selection->patterns[i].text, name) == 0)
            SET(selection->patterns[i].is_name);
}

static bool glob_matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, FNM_LEADING_DIR) == 0;
}

// A wildcard must not catch what all names start with, or '*test*' would match all that lies in
// /home/tester. So a part of the name that is not shown counts only if the pattern spells it out,
// and shared folders do not count for a pattern that they alone would satisfy.
static bool pattern_matches(const PathPattern *pattern, const DataOrigin *origin,
                            const char *path) {
    for (int form = 0; form < origin->prefix_count; form++) {
        const char *prefix = origin->prefixes[form];
        const size_t length = strlen(prefix), shared = form ? 0 : origin->shared_length;
        if (form && length &&
            (LOAD(pattern->is_name) || strncmp(pattern->text, prefix, length) != 0 ||
             pattern->text[length] != '/'))
            continue;
        char name[MAX_NAME_SIZE];
        size_t skipped = 0;
        if (origin_join_into(prefix, path, name, sizeof name) > shared && shared &&
            strpbrk(pattern->text, "*?[")) {
            name[shared - 1] = '\0';
            skipped = glob_matches(pattern->text, name) ? shared : 0;
            name[shared - 1] = '/';
        }
        if (glob_matches(pattern->text, name + skipped))
            return true;
    }
    return false;
}

// One way to spell a system, and the part of it that is looked up in the lists.
typedef struct {
    const DataOrigin *origin;
    const char *path;
    int form;
    size_t prefix_length, length;
    char name[MAX_NAME_SIZE];
} Spelling;

static void spell(Spelling *spelling, const DataOrigin *origin, const char *path, int form) {
    spelling->origin = origin;
    spelling->path = path;
    spelling->form = form;
    spelling->prefix_length = strlen(origin->prefixes[form]);
    spelling->length =
        origin_join_into(origin->prefixes[form], path, spelling->name, MAX_NAME_SIZE);
}

static void refuse(Selection *selection, int index, const Spelling *spelling) {
    char name[MAX_NAME_SIZE];
    if (!__atomic_compare_exchange_n(&selection->ambiguity, &(int){0}, 1, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return;
    origin_join_into(spelling->origin->prefixes[0], spelling->path, name, sizeof name);
    error_set(&selection->refusal,
              "--exclude-from: '%s' fits systems of several inputs; put the input's path first, as "
              "in '%s'",
              selection->entries.names[index].text, name);
    __atomic_store_n(&selection->ambiguity, 2, __ATOMIC_RELEASE);
}

// The entry for the first `length` bytes of the spelling, or NULL.
static ExcludedSystem *find_entry(Selection *selection, const Spelling *spelling, size_t length) {
    int index = names_find_bytes(&selection->entries, spelling->name, length);
    if (index < 0)
        return NULL;
    ExcludedSystem *exclusion = &selection->exclusions[index];
    const bool is_folder = length < spelling->length, is_name = !spelling->form && !is_folder;
    if (is_name)
        SET(exclusion->is_name);
    else if (LOAD(exclusion->is_name) || (is_folder && !exclusion->whole))
        return NULL;
    // Names differ between inputs, and a folder that holds whole inputs means them all.
    const char *location = spelling->origin->location;
    uint32_t earlier = 0, reading = 1;
    if (spelling->form && length > spelling->prefix_length)
        reading = (uint32_t)XXH3_64bits_withSeed(location, strlen(location), spelling->form) | 2;
    if (!__atomic_compare_exchange_n(&exclusion->reading, &earlier, reading, false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
        earlier != reading)
        refuse(selection, index, spelling);
    return exclusion;
}

// Whether an entry names the system or a folder above it. `gone` says that it is left out anyway.
static bool is_listed(Selection *selection, const DataOrigin *origin, const char *path, bool gone) {
    ExcludedSystem *own[MAX_PREFIXES];
    Spelling spelling;
    bool listed = false;
    for (int form = 0; form < origin->prefix_count; form++) {
        spell(&spelling, origin, path, form);
        own[form] = find_entry(selection, &spelling, spelling.length);
        listed |= own[form] && own[form]->whole;
        for (size_t at = form ? MAX(spelling.prefix_length, 1) : 1;
             selection->has_whole && at < spelling.length; at++) {
            ExcludedSystem *folder =
                spelling.name[at] == '/' ? find_entry(selection, &spelling, at) : NULL;
            if (folder)
                SET(folder->used);
            listed |= folder != NULL;
        }
    }
    for (int form = 0; (listed || gone) && form < origin->prefix_count; form++)
        if (own[form])
            SET(own[form]->used);
    return listed;
}

bool selection_has_system(Selection *selection, const DataOrigin *origin, const char *path) {
    if (!selection)
        return true;
    bool included = false, excluded = false, narrowed = false;
    for (int i = 0; i < selection->pattern_count; i++) {
        PathPattern *pattern = &selection->patterns[i];
        narrowed |= pattern->include;
        if (pattern_matches(pattern, origin, path)) {
            SET(pattern->used);
            *(pattern->include ? &included : &excluded) = true;
        }
    }
    excluded |= narrowed && !included;
    return !(selection->entries.count && is_listed(selection, origin, path, excluded)) && !excluded;
}

static bool next_run(ExcludedSystem *exclusion, int64_t first, int64_t *frames) {
    int low = 0;
    for (int high = exclusion->frame_count; low < high;) {
        int middle = low + (high - low) / 2;
        if (exclusion->frames[middle] < first)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == exclusion->frame_count)
        return true;
    int64_t next = exclusion->frames[low];
    *frames = next == first ? 1 : MIN(*frames, next - first);
    if (next == first && next == exclusion->frames[exclusion->frame_count - 1])
        SET(exclusion->used);
    return next != first;
}

bool selection_next_run(Selection *selection, const DataOrigin *origin, const char *path,
                        int64_t first, int64_t *frames) {
    Spelling spelling;
    bool selected = true;
    for (int form = 0; selection && selection->entries.count && form < origin->prefix_count;
         form++) {
        spell(&spelling, origin, path, form);
        ExcludedSystem *exclusion = find_entry(selection, &spelling, spelling.length);
        selected &= !exclusion || next_run(exclusion, first, frames);
    }
    return selected;
}

bool selection_check(const Selection *selection, Error *error) {
    int state = 1;
    while (state == 1)
        state = selection ? __atomic_load_n(&selection->ambiguity, __ATOMIC_ACQUIRE) : 0;
    if (state)
        *error = selection->refusal;
    return !state;
}

uint64_t selection_hash(const Selection *selection) {
    uint64_t hash = selection->pattern_count;
    for (int i = 0; i < selection->pattern_count; i++) {
        const PathPattern *pattern = &selection->patterns[i];
        hash = XXH3_64bits_withSeed(pattern->text, strlen(pattern->text), hash + pattern->include);
    }
    for (int i = 0; i < selection->entries.count; i++) {
        const Name *name = &selection->entries.names[i];
        const ExcludedSystem *exclusion = &selection->exclusions[i];
        hash = XXH3_64bits_withSeed(name->text, name->length, hash + exclusion->whole);
        hash =
            XXH3_64bits_withSeed(exclusion->frames, exclusion->frame_count * sizeof(int64_t), hash);
    }
    return hash;
}

void selection_report_unused(const Selection *selection, void (*warn)(void *, const char *),
                             void *context) {
    Error note;
    for (int i = 0; i < selection->pattern_count; i++) {
        const PathPattern *pattern = &selection->patterns[i];
        error_set(&note, "--%s '%s' matches no system", pattern->include ? "include" : "exclude",
                  pattern->text);
        if (!pattern->used)
            warn(context, note.message);
    }
    int unused = 0, first = 0;
    for (int i = 0; i < selection->entries.count; i++)
        if (!selection->exclusions[i].used && !unused++)
            first = i;
    if (!unused)
        return;
    error_set(
        &note,
        "--exclude-from names a system or frame that the data lacks: '%s' (systems like this: "
        "%d); a tab goes before a frame's number",
        selection->entries.names[first].text, unused);
    warn(context, note.message);
}
