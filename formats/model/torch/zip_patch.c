#include "formats/model/torch/zip_patch.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Where the fields are in a member's two headers.
typedef struct {
    const char *signature;
    size_t checksum, name_length, name;
} Header;

static const Header LOCAL = {.signature = "PK\3\4", .checksum = 14, .name_length = 26, .name = 30};
static const Header CENTRAL = {
    .signature = "PK\1\2", .checksum = 16, .name_length = 28, .name = 46};
enum { LOCAL_FLAGS = 6, LOCAL_EXTRA_LENGTH = 28, FLAG_HAS_TRAILER = 8 };

static size_t two_bytes(const char *at) {
    return (uint8_t)at[0] | (size_t)(uint8_t)at[1] << 8;
}

// The first header of this kind and name from `from` on, or NULL.
static const char *find_header(const char *from, const char *end, const Header *header,
                               const char *member) {
    size_t length = strlen(member);
    for (const char *at = from; (at = memmem(at, end - at, header->signature, 4)); at++)
        if ((size_t)(end - at) >= header->name + length &&
            two_bytes(at + header->name_length) == length &&
            memcmp(at + header->name, member, length) == 0)
            return at;
    return NULL;
}

static bool patch(int file, const char *start, const char *end, const char *member, Blob old,
                  const void *new, Error *error) {
    const uint32_t before = libdeflate_crc32(0, old.data, old.size);
    const uint32_t after = libdeflate_crc32(0, new, old.size);
    const char *local = find_header(start, end, &LOCAL, member);
    size_t offset = local ? (size_t)(local - start) + LOCAL.name + strlen(member) +
                                two_bytes(local + LOCAL_EXTRA_LENGTH)
                          : 0;
    bool stored = local && offset + old.size <= (size_t)(end - start) &&
                  memcmp(start + offset, old.data, old.size) == 0;
    const char *trailer = stored ? start + offset + old.size : NULL;
    const char *central = stored ? find_header(trailer, end, &CENTRAL, member) : NULL;
    if (!central || memcmp(central + CENTRAL.checksum, &before, sizeof before) != 0)
        return FAIL(error, "%s is compressed, or not where PyTorch puts it", member);

    bool has_trailer = local[LOCAL_FLAGS] & FLAG_HAS_TRAILER; // the checksum then follows the data
    const char *own = !has_trailer ? local + LOCAL.checksum
                                   : trailer + (memcmp(trailer, "PK\7\10", 4) == 0 ? 4 : 0);
    return (pwrite(file, new, old.size, (off_t)offset) == (ssize_t)old.size &&
            pwrite(file, &after, sizeof after, own - start) == sizeof after &&
            pwrite(file, &after, sizeof after, central + CENTRAL.checksum - start) ==
                sizeof after) ||
           FAIL(error, "%m");
}

bool zip_patch(int file, const char *member, Blob old, const void *new, Error *error) {
    off_t size = lseek(file, 0, SEEK_END);
    char *start = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    if (start == MAP_FAILED)
        return FAIL(error, "%m");
    bool ok = patch(file, start, start + size, member, old, new, error);
    munmap(start, size);
    return ok;
}
