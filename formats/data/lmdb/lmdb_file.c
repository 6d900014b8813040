#include "formats/data/lmdb/lmdb_file.h"

#include "base/files/files.h"
#include "base/util.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE_BRANCH = 1, PAGE_LEAF = 2, PAGE_OVERFLOW = 4, PAGE_META = 8, PAGE_KINDS = 0x6f };
enum { NODE_OVERFLOWS = 1, META_PAGES = 2 };
#define MAGIC 0xbeefc0de

typedef struct {
    uint64_t number;
    uint16_t unused, flags;
    uint16_t lower, upper; // where the nodes' offsets end, and where the nodes begin
} PageHead;

typedef struct {
    uint32_t page_bytes; // only in the tree of free pages
    uint16_t flags, depth;
    uint64_t page_counts[3], entries, root;
} Tree;

// Commits take turns between the first two pages.
typedef struct {
    PageHead head;
    uint32_t magic, version;
    uint64_t address, map_bytes;
    Tree free_pages, data;
    uint64_t last_page, commit;
} Meta;

typedef struct {
    uint32_t size;  // of the value; in a branch, the low half of the child's page number
    uint16_t flags; // in a branch, the rest of it
    uint16_t key_size;
} NodeHead;

typedef struct {
    NodeHead head;
    Blob key;
    const unsigned char *after_key;
} PageNode;

static bool damaged(uint64_t page, Error *error) {
    return FAIL(error, "page %" PRIu64 " is damaged, or the page that leads to it", page);
}

static bool is_available(const LmdbFile *lmdb, uint64_t page) {
    return page >= META_PAGES && page < lmdb->pages && !(lmdb->claimed[page / 8] >> page % 8 & 1);
}

static bool claim(LmdbFile *lmdb, uint64_t page, Error *error) {
    if (!is_available(lmdb, page))
        return damaged(page, error);
    lmdb->claimed[page / 8] |= 1 << page % 8;
    return true;
}

static size_t node_offset(const LmdbPage *page, int index) {
    uint16_t offset = 0;
    memcpy(&offset, page->bytes + sizeof(PageHead) + index * sizeof offset, sizeof offset);
    return offset;
}

static PageNode node_at(const LmdbPage *page, int index) {
    const unsigned char *at = page->bytes + node_offset(page, index);
    PageNode node;
    memcpy(&node.head, at, sizeof node.head);
    node.key = (Blob){at + sizeof node.head, node.head.key_size};
    node.after_key = at + sizeof node.head + node.key.size;
    return node;
}

static uint64_t child_at(const LmdbPage *page, int index) {
    NodeHead head = node_at(page, index).head;
    return (uint64_t)head.flags << 32 | head.size;
}

static int compare_keys(Blob a, Blob b) {
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static bool nodes_fit(const LmdbPage *page, size_t start, size_t end, bool is_leaf) {
    for (int i = 0; i < page->nodes; i++) {
        size_t offset = node_offset(page, i);
        if (offset < start || offset + sizeof(NodeHead) > end)
            return false;
        NodeHead head;
        memcpy(&head, page->bytes + offset, sizeof head);
        size_t value = head.flags & NODE_OVERFLOWS ? sizeof(uint64_t) : head.size;
        if (offset + sizeof head + head.key_size + (is_leaf ? value : 0) > end)
            return false;
    }
    return true;
}

static bool load_page(LmdbFile *lmdb, LmdbPage *page, uint64_t number, bool is_leaf, Error *error) {
    size_t size = lmdb->page_bytes;
    if (!is_available(lmdb, number))
        return damaged(number, error);
    if (page->number == number)
        return true;
    page->number = 0;
    if ((!page->bytes && !(page->bytes = arena_alloc(&lmdb->arena, size, 1, error))) ||
        !file_read(lmdb->file, lmdb->path, page->bytes, size, number * size, error))
        return false;
    PageHead head;
    memcpy(&head, page->bytes, sizeof head);
    page->nodes = (head.lower - (int)sizeof head) / (int)sizeof(uint16_t);
    if (head.number != number || (head.flags & PAGE_KINDS) != (is_leaf ? PAGE_LEAF : PAGE_BRANCH) ||
        page->nodes < 1 || head.lower > head.upper || head.upper > size ||
        !nodes_fit(page, head.upper, size, is_leaf))
        return damaged(number, error);
    page->number = number;
    return true;
}

// The last node whose key is not above this one, or else the first.
static int search(const LmdbPage *page, Blob key) {
    int at = 0;
    for (int left = page->nodes; left > 1; left -= left / 2)
        if (compare_keys(node_at(page, at + left / 2).key, key) <= 0)
            at += left / 2;
    return at;
}

// A large value has a run of pages to itself, which starts with one page's head.
static bool read_value(LmdbFile *lmdb, PageNode node, Arena *arena, Blob *value, Error *error) {
    if (!(node.head.flags & NODE_OVERFLOWS)) {
        *value = (Blob){arena_copy(arena, node.after_key, node.head.size, error), node.head.size};
        return value->data != NULL;
    }
    uint64_t first = 0;
    memcpy(&first, node.after_key, sizeof first);
    size_t size = sizeof(PageHead) + node.head.size;
    if (!is_available(lmdb, first) || DIVIDE_UP(size, lmdb->page_bytes) > lmdb->pages - first)
        return damaged(first, error);
    unsigned char *bytes = arena_alloc(arena, size, 1, error);
    if (!bytes || !file_read(lmdb->file, lmdb->path, bytes, size, first * lmdb->page_bytes, error))
        return false;
    PageHead head;
    memcpy(&head, bytes, sizeof head);
    if (head.number != first || (head.flags & PAGE_KINDS) != PAGE_OVERFLOW)
        return damaged(first, error);
    *value = (Blob){bytes + sizeof head, node.head.size};
    return claim(lmdb, first, error);
}

bool lmdb_file_get(LmdbFile *lmdb, const char *key, Arena *arena, Blob *value, Error *error) {
    const Blob wanted = {key, strlen(key)};
    uint64_t number = lmdb->root;
    *value = (Blob){0};
    for (int level = 0; level < lmdb->depth; level++) {
        LmdbPage *page = &lmdb->levels[level];
        bool is_leaf = level == lmdb->depth - 1;
        if (!load_page(lmdb, page, number, is_leaf, error))
            return false;
        int at = search(page, wanted);
        number = child_at(page, at);
        PageNode node = node_at(page, at);
        if (is_leaf && compare_keys(node.key, wanted) == 0)
            return read_value(lmdb, node, arena, value, error);
    }
    return true;
}

// A visit of each key of a tree.
typedef struct {
    int depth;
    uint64_t entries, count; // expected, and so far
    bool (*visit)(LmdbFile *lmdb, PageNode node, void *context, Error *error); // may be NULL
    void *context;
} Traversal;

// Stops once the count is too high, since damaged branches can lead to one page again and again.
// NOLINTNEXTLINE(misc-no-recursion)
static bool descend(LmdbFile *lmdb, Traversal *job, int level, uint64_t number, Error *error) {
    LmdbPage *page = &lmdb->levels[level];
    bool is_leaf = level == job->depth - 1, ok = load_page(lmdb, page, number, is_leaf, error);
    for (int i = 0; ok && i < page->nodes && job->count <= job->entries; i++) {
        job->count += is_leaf;
        ok = is_leaf ? !job->visit || job->visit(lmdb, node_at(page, i), job->context, error)
                     : descend(lmdb, job, level + 1, child_at(page, i), error);
    }
    page->number = 0; // in another tree, this level may have the other kind of page
    return ok;
}

static bool traverse(LmdbFile *lmdb, Traversal job, uint64_t root, Error *error) {
    return (!job.depth || descend(lmdb, &job, 0, root, error)) &&
           (job.count == job.entries ||
            FAIL(error, "damaged: a tree does not have the %" PRIu64 " keys that its header says",
                 job.entries));
}

bool lmdb_file_check_count(LmdbFile *lmdb, Error *error) {
    return traverse(lmdb, (Traversal){.depth = lmdb->depth, .entries = lmdb->entries}, lmdb->root,
                    error);
}

static bool read_meta(LmdbFile *lmdb, uint64_t number, size_t file_bytes, Meta *meta,
                      Error *error) {
    size_t offset = number * lmdb->page_bytes;
    if (offset + sizeof *meta > file_bytes)
        return FAIL(error, "truncated: it has only %zu bytes", file_bytes);
    if (!file_read(lmdb->file, lmdb->path, meta, sizeof *meta, offset, error))
        return false;
    size_t size = lmdb->page_bytes = meta->free_pages.page_bytes;
    if (meta->magic != MAGIC || !(meta->head.flags & PAGE_META) || size < 512 || size > 64 * KIB ||
        size & (size - 1) || offset != number * size || meta->data.depth > LMDB_MAX_DEPTH ||
        meta->free_pages.depth > LMDB_MAX_DEPTH ||
        MAX(meta->data.entries, meta->free_pages.entries) > file_bytes)
        return FAIL(error, "not an LMDB file, or its page %" PRIu64 " is damaged", number);
    if (meta->version != 1 || meta->data.flags)
        return FAIL(error, "expected LMDB's version 1 without flags, found %" PRIu32 " with %#x",
                    meta->version, meta->data.flags);
    return true;
}

// The tree of free pages has a list of them, after its length, under each commit that freed some.
static bool note_commit(LmdbFile *lmdb, PageNode node, void *commit, Error *error) {
    (void)lmdb;
    (void)error;
    memcpy(commit, node.key.data, MIN(node.key.size, sizeof(uint64_t)));
    return true;
}

// A free page still looks sound, with what it held before, so a damaged pointer must not reach it.
static bool claim_free_pages(LmdbFile *lmdb, PageNode node, void *commit, Error *error) {
    Arena scratch = {.budget = lmdb->arena.budget};
    Blob list = {0};
    bool ok =
        note_commit(lmdb, node, commit, error) && read_value(lmdb, node, &scratch, &list, error);
    const uint64_t *pages = list.data;
    for (size_t i = 1; ok && i < list.size / sizeof *pages && i <= pages[0]; i++)
        ok = claim(lmdb, pages[i], error);
    arena_free(&scratch);
    return ok;
}

// Gives the last commit that freed pages, or 0.
static bool read_free_pages(LmdbFile *lmdb, const Meta *meta, bool claims, uint64_t *commit,
                            Error *error) {
    *commit = 0;
    Traversal job = {.depth = meta->free_pages.depth,
                     .entries = meta->free_pages.entries,
                     .visit = claims ? claim_free_pages : note_commit,
                     .context = commit};
    return traverse(lmdb, job, meta->free_pages.root, error);
}

// A damaged number must not make the commit before the last pass for the last. A commit that has
// really removed keys has also freed pages.
static bool check_commits(LmdbFile *lmdb, const Meta *older, const Meta *newer, Error *error) {
    uint64_t before = 0, last = 0;
    bool shrank = older->data.entries > newer->data.entries;
    if ((shrank && !read_free_pages(lmdb, older, false, &before, error)) ||
        !read_free_pages(lmdb, newer, true, &last, error))
        return false;
    return (newer->commit - older->commit <= 1 && before <= older->commit &&
            (!shrank || last == newer->commit)) ||
           FAIL(error, "damaged: its first two pages disagree on the last commit");
}

bool lmdb_file_open(LmdbFile *lmdb, const char *path, Budget *budget, Error *error) {
    *lmdb = (LmdbFile){.file = -1, .path = path, .arena.budget = budget};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        lmdb->path = arena_printf(&lmdb->arena, error, "%s/data.mdb", path);
    size_t bytes = 0;
    Meta metas[META_PAGES];
    if (!lmdb->path || (lmdb->file = file_open(lmdb->path, &bytes, error)) < 0 ||
        !read_meta(lmdb, 0, bytes, &metas[0], error) ||
        !read_meta(lmdb, 1, bytes, &metas[1], error))
        return false;
    bool second = metas[1].commit > metas[0].commit;
    const Meta *meta = &metas[second];
    if (meta->last_page >= bytes / lmdb->page_bytes)
        return FAIL(error, "truncated: expected %.0f bytes, found %zu",
                    ((double)meta->last_page + 1) * (double)lmdb->page_bytes, bytes);
    lmdb->pages = meta->last_page + 1;
    lmdb->root = meta->data.root;
    lmdb->entries = meta->data.entries;
    lmdb->depth = meta->data.depth;
    lmdb->claimed = arena_zeroed(&lmdb->arena, DIVIDE_UP(lmdb->pages, 8), 1, error);
    return lmdb->claimed && check_commits(lmdb, &metas[!second], meta, error);
}

void lmdb_file_close(LmdbFile *lmdb) {
    if (lmdb->file >= 0)
        close(lmdb->file);
    arena_free(&lmdb->arena);
}
