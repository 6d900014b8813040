#include "formats/model/torch/torch_archive.h"

#include "base/util.h"
#include "formats/model/torch/pickle.h"
#include "formats/model/torch/zip_patch.h"

#include <string.h>
#include <zip.h>

#define MAX_PICKLE_BYTES (64 * MIB)
#define MAX_STORAGE_BYTES (2 * GIB)

struct TorchArchive {
    Arena *arena;
    zip_t *zip;
    const char *folder; // all members are in one, which ends in a slash
    Node *root;
    const struct View *views;
    // The last storage that was read, since many tensors may be views of one.
    Arena cache;
    const char *cached_key;
    Blob cached;
};

typedef struct View {
    const struct View *earlier;
    TorchArchive *archive;
    const char *key;
    int64_t offset, strides[MAX_TENSOR_RANK];
    int64_t needed; // values of the storage
} View;

// Reads to the member's end, where libzip checks the checksum.
static bool read_member(TorchArchive *archive, const char *name, size_t limit, Blob *blob,
                        Error *error) {
    archive->cached_key = NULL;
    arena_reset(&archive->cache, 4 * MIB);
    const char *path = arena_printf(&archive->cache, error, "%s%s", archive->folder, name);
    zip_stat_t status;
    if (!path)
        return false;
    if (zip_stat(archive->zip, path, ZIP_FL_ENC_RAW, &status) != 0)
        return FAIL(error, "the archive has no %s", path);
    if (status.size > limit)
        return FAIL(error, "%s is larger than the limit of %zu MiB", path, limit / MIB);
    char *data = arena_alloc(&archive->cache, status.size + 1, 1, error);
    if (!data)
        return false;
    zip_file_t *file = zip_fopen_index(archive->zip, status.index, 0);
    if (!file)
        return FAIL(error, "%s: %s", path, zip_strerror(archive->zip));
    bool ok = (zip_fread(file, data, status.size) == (zip_int64_t)status.size &&
               zip_fread(file, data + status.size, 1) == 0) ||
              FAIL(error, "%s is damaged: %s", path, zip_file_strerror(file));
    zip_fclose(file);
    *blob = (Blob){data, status.size};
    return ok;
}

static bool read_storage(const View *view, Error *error) {
    TorchArchive *archive = view->archive;
    if (archive->cached_key && strcmp(archive->cached_key, view->key) == 0)
        return true;
    char name[128];
    snprintf(name, sizeof name, "data/%.100s", view->key);
    if (!read_member(archive, name, MAX_STORAGE_BYTES, &archive->cached, error))
        return false;
    archive->cached_key = view->key;
    return true;
}

// Where value number `index`, in C order, lies in the storage.
static int64_t storage_index(const Tensor *tensor, int64_t index) {
    const View *view = tensor->source;
    int64_t at = view->offset;
    for (int axis = tensor->rank - 1; axis >= 0; index /= tensor->shape[axis--])
        at += index % tensor->shape[axis] * view->strides[axis];
    return at;
}

static bool read_tensor(const Tensor *tensor, double *out, Error *error) {
    const View *view = tensor->source;
    if (tensor->count == 0)
        return true;
    if (!read_storage(view, error))
        return false;
    Blob storage = view->archive->cached;
    if ((size_t)view->needed > storage.size / number_size(tensor->type))
        return FAIL(error, "its storage is too short");
    int last = tensor->rank - 1;
    int64_t run = last >= 0 && view->strides[last] == 1 ? tensor->shape[last] : 1;
    for (int64_t done = 0; done < tensor->count; done += run)
        numbers_to_double(tensor->type, storage.data, storage_index(tensor, done), run, out + done);
    return true;
}

static bool storage_type(const Node *node, NumberType *type) {
    static const struct {
        const char *name;
        NumberType type;
    } TYPES[] = {{"torch DoubleStorage", NUMBER_F64}, {"torch FloatStorage", NUMBER_F32},
                 {"torch HalfStorage", NUMBER_F16},   {"torch BFloat16Storage", NUMBER_BF16},
                 {"torch LongStorage", NUMBER_I64},   {"torch IntStorage", NUMBER_I32},
                 {"torch ShortStorage", NUMBER_I16},  {"torch CharStorage", NUMBER_I8},
                 {"torch ByteStorage", NUMBER_U8},    {"torch BoolStorage", NUMBER_BOOL}};
    for (int i = 0; node->kind == NODE_FOREIGN && i < COUNT_OF(TYPES); i++)
        if (strcmp(node->text, TYPES[i].name) == 0) {
            *type = TYPES[i].type;
            return true;
        }
    return false;
}

// The arguments are the storage, as ("storage", type, key, device, size), then the offset, the
// shape and the strides.
static bool describe_view(const Node *arguments, Tensor *tensor, View *view) {
    const double most = (double)MAX_STORAGE_BYTES;
    const Entry *given = arguments->entries;
    if (arguments->count < 4)
        return false;
    const Node *storage = given[0].value, *shape = given[2].value, *strides = given[3].value;
    if (storage->kind != NODE_LIST || storage->count < 3 ||
        !storage_type(storage->entries[1].value, &tensor->type) ||
        storage->entries[2].value->kind != NODE_TEXT || !node_is_integer(given[1].value, 0, most) ||
        shape->kind != NODE_LIST || strides->kind != NODE_LIST || shape->count != strides->count ||
        shape->count > MAX_TENSOR_RANK)
        return false;
    view->key = storage->entries[2].value->text;
    view->offset = (int64_t)given[1].value->number;
    tensor->rank = shape->count;
    double count = 1, needed = (double)view->offset + 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const Node *length = shape->entries[axis].value, *stride = strides->entries[axis].value;
        if (!node_is_integer(length, 0, most) || !node_is_integer(stride, 0, most))
            return false;
        tensor->shape[axis] = (int64_t)length->number;
        view->strides[axis] = (int64_t)stride->number;
        count *= length->number;
        needed += MAX(length->number - 1, 0) * stride->number;
    }
    if (needed > most ||
        count > CLAMP(needed, (double)MIB, MAX_TENSOR_VALUES)) // a stride of 0 repeats values
        return false;
    tensor->count = (int64_t)count;
    view->needed = (int64_t)needed;
    return true;
}

static bool rebuild(void *context, const char *name, Node *arguments, Node **result, Error *error) {
    TorchArchive *archive = context;
    // TorchScript wraps its typed lists and dictionaries in calls.
    if ((strcmp(name, "torch._utils _rebuild_parameter") == 0 ||
         strncmp(name, "torch.jit._pickle ", strlen("torch.jit._pickle ")) == 0) &&
        arguments->count > 0)
        *result = arguments->entries[0].value;
    if (strcmp(name, "torch._utils _rebuild_tensor_v2") != 0)
        return true;
    Tensor tensor = {.read = read_tensor};
    View *view = ARENA_ZEROED(archive->arena, View, 1, error);
    if (!view)
        return false;
    if (!describe_view(arguments, &tensor, view))
        return FAIL(error, "a tensor is damaged, of an unknown number type, or larger than %zu GiB",
                    MAX_STORAGE_BYTES / GIB);
    view->archive = archive;
    view->earlier = archive->views;
    archive->views = view;
    *result = node_tensor(archive->arena, &tensor, view, error);
    return *result != NULL;
}

static bool read_root(TorchArchive *archive, Error *error) {
    const char *first = zip_get_name(archive->zip, 0, ZIP_FL_ENC_RAW);
    const char *slash = first ? strchr(first, '/') : NULL;
    if (!slash)
        return FAIL(error, "a zip archive, but not one that PyTorch wrote");
    archive->folder = arena_printf(archive->arena, error, "%.*s", (int)(slash + 1 - first), first);
    Blob blob;
    if (!archive->folder)
        return false;
    if (read_member(archive, "byteorder", KIB, &blob, error) && blob.size == strlen("big"))
        return FAIL_AS(error, ERROR_NOT_IMPLEMENTED,
                       "it was saved on a big-endian machine, which is not implemented");
    if (!torch_archive_has(archive, "data.pkl") &&
        torch_archive_has(archive, "extra/metadata.json"))
        return FAIL(error, "an exported model (.pte or .pt2) is not read; give the .pt checkpoint "
                           "that it was frozen from");
    if (!read_member(archive, "data.pkl", MAX_PICKLE_BYTES, &blob, error))
        return false;
    archive->root = pickle_read(blob, rebuild, archive, archive->arena, error);
    return archive->root != NULL;
}

TorchArchive *torch_archive_open(const char *path, Arena *arena, Error *error) {
    TorchArchive *archive = ARENA_ZEROED(arena, TorchArchive, 1, error);
    if (!archive)
        return NULL;
    int code = 0;
    *archive = (TorchArchive){
        .arena = arena, .zip = zip_open(path, ZIP_RDONLY, &code), .cache.budget = arena->budget};
    if (!archive->zip) {
        zip_error_t reason;
        zip_error_init_with_code(&reason, code);
        error_set(error, "the archive is cut short or damaged (%s)", zip_error_strerror(&reason));
        zip_error_fini(&reason);
        return NULL;
    }
    if (read_root(archive, error))
        return archive;
    torch_archive_close(archive);
    return NULL;
}

Node *torch_archive_root(const TorchArchive *archive) {
    return archive->root;
}

bool torch_archive_has(const TorchArchive *archive, const char *member) {
    char path[1024];
    zip_stat_t status;
    snprintf(path, sizeof path, "%s%s", archive->folder, member);
    return zip_stat(archive->zip, path, ZIP_FL_ENC_RAW, &status) == 0 && status.size > 0;
}

bool torch_archive_patch(const Tensor *tensor, const double *values, int copy, Error *error) {
    const View *view = tensor->source;
    TorchArchive *archive = view->archive;
    for (const View *other = archive->views; other; other = other->earlier)
        if (other != view && strcmp(other->key, view->key) == 0)
            return FAIL(error, "it shares its storage with another tensor");
    if (tensor->type != NUMBER_F64 && tensor->type != NUMBER_F32)
        return FAIL(error, "it is neither float32 nor float64");
    if (!read_storage(view, error))
        return false;
    char *changed = arena_copy(&archive->cache, archive->cached.data, archive->cached.size, error);
    const char *member =
        arena_printf(&archive->cache, error, "%sdata/%s", archive->folder, view->key);
    if (!changed || !member)
        return false;
    for (int64_t i = 0; i < tensor->count; i++)
        if (tensor->type == NUMBER_F64)
            ((double *)changed)[storage_index(tensor, i)] = values[i];
        else
            ((float *)changed)[storage_index(tensor, i)] = (float)values[i];
    return zip_patch(copy, member, archive->cached, changed, error);
}

const char *torch_tensor_identity(const Tensor *tensor, char *text, size_t size) {
    const View *view = tensor->source;
    bool is_view = tensor->read == read_tensor;
    size_t used = is_view ? snprintf(text, size, "%.100s %d %lld", view->key, tensor->type,
                                     (long long)view->offset)
                          : snprintf(text, size, "%p", (const void *)tensor);
    for (int axis = 0; is_view && axis < tensor->rank && used < size; axis++)
        used += snprintf(text + used, size - used, " %lld*%lld", (long long)tensor->shape[axis],
                         (long long)view->strides[axis]);
    return text;
}

void torch_archive_close(TorchArchive *archive) {
    if (!archive)
        return;
    zip_discard(archive->zip);
    arena_free(&archive->cache);
}
