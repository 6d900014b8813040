#include "formats/selection.h"

#include "base/text.h"
#include "base/util.h"
#include "formats/list_file.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

bool selection_add_pattern(Selection *selection, const char *text, bool include, Error *error) {
    Arena *arena = selection->paths.arena;
    char *copy = arena_printf(arena, error, "%s", text);
    if (!copy)
        return false;
    PathPattern pattern = {.text = list_file_tidy_path(copy), .include = include};
    return ARENA_PUSH(arena, selection->patterns, selection->pattern_count, pattern, error);
}

static bool add_entry(void *context, char *entry, Error *error) {
    Selection *selection = context;
    Arena *arena = selection->paths.arena;
    char *tab = strrchr(entry, '\t');
    int64_t frame = 0;
    if (tab) {
        double number = -1;
        if (!text_to_number(tab + 1, &number) || number < 0 || number > 0x1p53 ||
            number != floor(number))
            return FAIL(error, "expected a frame's number after the tab, found '%.40s'", tab + 1);
        frame = (int64_t)number;
        while (tab > entry && isblank((unsigned char)tab[-1]))
            tab--;
        *tab = '\0';
    }
    int known = selection->paths.count;
    int index = names_add(&selection->paths, list_file_tidy_path(entry), error);
    if (index < 0 || (index == known &&
                      !ARENA_PUSH(arena, selection->exclusions, known, (ExcludedSystem){0}, error)))
        return false;
    ExcludedSystem *exclusion = &selection->exclusions[index];
    exclusion->whole |= !tab;
    return !tab || ARENA_PUSH(arena, exclusion->frames, exclusion->frame_count, frame, error);
}

static int compare_frames(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

bool selection_exclude_from(Selection *selection, const char *list, Error *error) {
    if (!list_file_read(list, add_entry, selection, error))
        return false;
    for (int i = 0; i < selection->paths.count; i++) {
        ExcludedSystem *exclusion = &selection->exclusions[i];
        if (exclusion->frame_count)
            qsort(exclusion->frames, exclusion->frame_count, sizeof(int64_t), compare_frames);
    }
    return true;
}

static ExcludedSystem *find_exclusion(Selection *selection, const char *path) {
    int index = selection && selection->paths.count ? names_find(&selection->paths, path) : -1;
    return index < 0 ? NULL : &selection->exclusions[index];
}

bool selection_has_system(Selection *selection, const char *path) {
    bool included = false, excluded = false, narrowed = false;
    for (int i = 0; selection && i < selection->pattern_count; i++) {
        PathPattern *pattern = &selection->patterns[i];
        narrowed |= pattern->include;
        if (strcmp(pattern->text, path) == 0 ||
            fnmatch(pattern->text, path, FNM_LEADING_DIR) == 0) {
            __atomic_store_n(&pattern->used, true, __ATOMIC_RELAXED);
            *(pattern->include ? &included : &excluded) = true;
        }
    }
    excluded |= narrowed && !included;
    ExcludedSystem *exclusion = find_exclusion(selection, path);
    if (exclusion && (exclusion->whole || excluded))
        __atomic_store_n(&exclusion->used, true, __ATOMIC_RELAXED);
    return !excluded && !(exclusion && exclusion->whole);
}

bool selection_next_run(Selection *selection, const char *path, int64_t first, int64_t *frames) {
    ExcludedSystem *exclusion = find_exclusion(selection, path);
    if (!exclusion)
        return true;
    int64_t low = 0;
    for (int64_t high = exclusion->frame_count; low < high;) {
        int64_t middle = low + (high - low) / 2;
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
        __atomic_store_n(&exclusion->used, true, __ATOMIC_RELAXED);
    return next != first;
}

uint64_t selection_hash(const Selection *selection) {
    uint64_t hash = selection->pattern_count;
    for (int i = 0; i < selection->pattern_count; i++) {
        const PathPattern *pattern = &selection->patterns[i];
        hash = XXH3_64bits_withSeed(pattern->text, strlen(pattern->text), hash + pattern->include);
    }
    for (int i = 0; i < selection->paths.count; i++) {
        const Name *path = &selection->paths.names[i];
        const ExcludedSystem *exclusion = &selection->exclusions[i];
        hash = XXH3_64bits_withSeed(path->text, path->length, hash + exclusion->whole);
        hash =
            XXH3_64bits_withSeed(exclusion->frames, exclusion->frame_count * sizeof(int64_t), hash);
    }
    return hash;
}

bool selection_find_unused(const Selection *selection, char *text, size_t size) {
    for (int i = 0; i < selection->pattern_count; i++) {
        const PathPattern *pattern = &selection->patterns[i];
        if (!pattern->used)
            return snprintf(text, size, "--%s '%s' matches no system",
                            pattern->include ? "include" : "exclude", pattern->text) > 0;
    }
    int unused = 0, first = 0;
    for (int i = 0; i < selection->paths.count; i++)
        if (!selection->exclusions[i].used && !unused++)
            first = i;
    return unused &&
           snprintf(
               text, size,
               "--exclude-from names a system or frame that the data lacks: '%s' (systems like "
               "this: %d); a tab goes before a frame's number",
               selection->paths.names[first].text, unused) > 0;
}
