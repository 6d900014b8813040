#include "formats/data/pack/shard_files.h"

#include "formats/data/pack/pack_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_SIZE = PATH_MAX + NAME_MAX + 1, NUMBER_DIGITS = 6, HASH_DIGITS = 16 };

static const char *base_of(const Output *output) {
    const char *slash = strrchr(output->target, '/');
    return slash ? slash + 1 : output->target;
}

static int stem_length(const char *base) {
    int length = (int)strlen(base);
    return length > 3 && strcmp(base + length - 3, ".h5") == 0 ? length - 3 : length;
}

const char *shard_name(const Output *output, int number, uint64_t hash, Arena *arena,
                       Error *error) {
    const char *base = base_of(output);
    return arena_printf(arena, error, "%.*s.%06d-%016" PRIx64 ".h5", stem_length(base), base,
                        number, hash);
}

// Shards with another stem belong to the pack that this manifest was copied or joined from.
static bool is_own_shard(const Output *output, const char *name) {
    const char *base = base_of(output);
    int stem = stem_length(base);
    if (strncmp(name, base, stem) != 0 || name[stem] != '.')
        return false;
    const char *number = name + stem + 1;
    if (strspn(number, "0123456789") != NUMBER_DIGITS || number[NUMBER_DIGITS] != '-')
        return false;
    const char *hash = number + NUMBER_DIGITS + 1;
    return strspn(hash, "0123456789abcdef") == HASH_DIGITS &&
           strcmp(hash + HASH_DIGITS, ".h5") == 0;
}

static const char *shard_path(const Output *output, const char *name, char path[PATH_SIZE]) {
    snprintf(path, PATH_SIZE, "%.*s%s", (int)(base_of(output) - output->target), output->target,
             name);
    return path;
}

static const char *journal_path(const Output *output, char path[PATH_SIZE]) {
    snprintf(path, PATH_SIZE, "%s.journal.partial", output->target);
    return path;
}

// Waits for another run that is replacing the same pack; that one unlinks the journal as it ends.
static bool open_journal(ShardSwap *swap) {
    char path[PATH_SIZE];
    for (struct stat status;; fclose(swap->journal)) {
        swap->journal = fopen(journal_path(swap->output, path), "a+e");
        if (!swap->journal)
            return false;
        flock(fileno(swap->journal), LOCK_EX);
        if (fstat(fileno(swap->journal), &status) != 0 || status.st_nlink > 0)
            return true;
    }
}

static void note(ShardSwap *swap, const char *name) {
    fprintf(swap->journal, "%c%s%c", 0, name, 0); // the first NUL ends what a kill cut short
}

static bool write_journal(ShardSwap *swap, const PackSummary *old) {
    char path[PATH_SIZE];
    if (!open_journal(swap))
        return false;
    for (int i = 0; i < old->shard_count; i++)
        note(swap, old->shards[i].name);
    for (int i = 0; i < swap->output->aside_count; i++)
        if (access(shard_path(swap->output, swap->shards[i].name, path), F_OK) != 0)
            note(swap, swap->shards[i].name);
    return fflush(swap->journal) == 0 && fsync(fileno(swap->journal)) == 0;
}

bool shard_swap_begin(ShardSwap *swap, const Output *output, const ShardInfo *shards, int count,
                      Error *error) {
    char path[PATH_SIZE], aside[ASIDE_PATH_SIZE];
    *swap = (ShardSwap){.output = output, .shards = shards, .count = count};
    PackFile old;
    Error ignored; // then there is no old pack, or nobody can tell its shards
    if (!pack_file_open_head(&old, output->target, NULL, &ignored))
        old.head.summary.shard_count = 0;
    bool needed = output->aside_count || pack_is_manifest(&old) ||
                  access(journal_path(output, path), F_OK) == 0;
    bool ok = !needed || write_journal(swap, &old.head.summary) ||
              FAIL(error, "cannot write %s: %m", journal_path(output, path));
    pack_file_close(&old);
    for (int i = 0; ok && i < output->aside_count; i++)
        ok = rename(output_aside_path(output, i, aside),
                    shard_path(output, shards[i].name, path)) == 0 ||
             FAIL(error, "cannot write %s: %m", path);
    if (ok && output->aside_count)
        output_sync_folder_of(output->target);
    return ok;
}

static void remove_unlisted(ShardSwap *swap) {
    char path[PATH_SIZE];
    Arena arena = {0};
    Names needed = {.arena = &arena};
    Error ignored; // the journal stays, and the next run tries again
    bool ok = fseek(swap->journal, 0, SEEK_SET) == 0;
    for (int i = 0; ok && i < swap->count; i++)
        ok = names_add(&needed, swap->shards[i].name, &ignored) >= 0;
    char *name = NULL;
    for (size_t room = 0; ok && getdelim(&name, &room, '\0', swap->journal) > 0;)
        if (is_own_shard(swap->output, name) && names_find(&needed, name) < 0)
            unlink(shard_path(swap->output, name, path));
    if (ok)
        unlink(journal_path(swap->output, path));
    free(name);
    arena_free(&arena);
}

void shard_swap_end(ShardSwap *swap) {
    if (!swap->journal)
        return;
    if (!swap->output->temporary[0])
        remove_unlisted(swap);
    fclose(swap->journal);
    swap->journal = NULL;
}
