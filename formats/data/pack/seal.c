#include "formats/data/pack/seal.h"

#include "base/files/files.h"
#include "base/util.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct {
    char mark[8];
    uint64_t hash;
} Seal;

// The seal of the first `size` bytes: each block's hash is the seed of the next.
static bool make_seal(int file, const char *name, size_t size, Seal *seal, Error *error) {
    char block[64 * KIB];
    *seal = (Seal){.mark = "dppack\n"};
    for (size_t at = 0; at < size; at += sizeof block) {
        size_t bytes = MIN(sizeof block, size - at);
        if (!file_read(file, name, block, bytes, at, error))
            return false;
        seal->hash = XXH3_64bits_withSeed(block, bytes, seal->hash);
    }
    return true;
}

bool seal_write(const char *path, const char *name, uint64_t *hash, Error *error) {
    size_t size = 0;
    int file = file_open(path, &size, error);
    if (file < 0)
        return false;
    Seal seal;
    sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE); // the disk works while the file is hashed
    bool ok = make_seal(file, name, size, &seal, error);
    close(file);
    if (!ok)
        return false;
    *hash = seal.hash;
    FILE *out = fopen(path, "ae");
    ok = out && fwrite(&seal, sizeof seal, 1, out) == 1;
    return (out && fclose(out) == 0 && ok) || FAIL(error, "cannot write %s: %m", name);
}

bool seal_check(const char *path, Error *error) {
    size_t size = 0;
    int file = file_open(path, &size, error);
    if (file < 0)
        return false;
    Seal found, expected;
    size -= MIN(size, sizeof found);
    bool ok = file_read(file, path, &found, sizeof found, size, error) &&
              make_seal(file, path, size, &expected, error);
    close(file);
    return ok && (memcmp(&found, &expected, sizeof found) == 0 ||
                  FAIL(error, "%s: damaged or changed: the file's checksum does not match", path));
}
