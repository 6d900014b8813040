#include "models/load/loader.h"

#include "base/util.h"
#include "models/load/type_pairs.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void *scope_keep(const Scope *scope, size_t count, size_t size) {
    void *memory = stream_host(scope_stream(scope), scope->loader->pool, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

static void append(char name[NAME_SIZE], const char *part) {
    size_t used = strlen(name);
    snprintf(name + used, NAME_SIZE - used, "%s.", part);
}

Scope scope_section(const Scope *scope, const char *key) {
    Scope section = *scope;
    section.settings = setting(scope, key);
    if (!node_is(section.settings, NODE_MAP))
        setting_fail(scope, key, "expected a section of settings");
    append(section.path, key);
    return section;
}

Scope scope_module(const Scope *scope, const char *format, ...) {
    Scope module = *scope;
    char part[NAME_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    append(module.prefix, part);
    return module;
}

static void fail_setting(const Scope *scope, ErrorCode code, const char *key, const char *format,
                         va_list arguments) {
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    LOADER_FAIL_AS(scope->loader, code, "%s%s: %s", scope->path, key, text);
}

void setting_fail(const Scope *scope, const char *key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_setting(scope, ERROR_OTHER, key, format, arguments);
    va_end(arguments);
}

void setting_not_implemented(const Scope *scope, const char *key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_setting(scope, ERROR_NOT_IMPLEMENTED, key, format, arguments);
    va_end(arguments);
}

Node *setting(const Scope *scope, const char *key) {
    Node *node = node_take(scope->settings, key);
    if (!node || node->kind == NODE_NULL)
        return NULL;
    char path[2 * NAME_SIZE];
    snprintf(path, sizeof path, "%s%s", scope->path, key);
    const Node *refusal = node_get(scope_conventions(scope)->not_implemented, path);
    if (node_is(refusal, NODE_TEXT))
        setting_not_implemented(scope, key, "%s", refusal->text);
    return node;
}

bool setting_flag(const Scope *scope, const char *key, bool fallback) {
    Node *node = setting(scope, key);
    if (node_is(node, NODE_BOOL) || node_is_integer(node, 0, 1))
        return node->number != 0;
    if (node)
        setting_fail(scope, key, "expected true or false");
    return fallback;
}

int setting_integer(const Scope *scope, const char *key, int fallback, int low, int high) {
    Node *node = setting(scope, key);
    if (node_is_integer(node, low, high))
        return (int)node->number;
    if (!node && fallback >= low && fallback <= high)
        return fallback;
    setting_fail(scope, key, "expected a whole number from %d to %d", low, high);
    return low;
}

double setting_number(const Scope *scope, const char *key, double fallback, double low,
                      double high) {
    Node *node = setting(scope, key);
    double value = node_is(node, NODE_NUMBER) ? node->number : node ? NAN : fallback;
    if (value >= low && value <= high)
        return value;
    setting_fail(scope, key, "expected a number from %g to %g", low, high);
    return high;
}

const char *setting_text(const Scope *scope, const char *key, const char *fallback) {
    Node *node = setting(scope, key);
    if (node_is(node, NODE_TEXT))
        return node->text;
    if (node || !fallback)
        setting_fail(scope, key, "expected a name");
    return fallback ? fallback : "";
}

int setting_choice(const Scope *scope, const char *key, const char *const *choices) {
    const char *text = setting_text(scope, key, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            return i;
    setting_not_implemented(scope, key, "'%s' is not implemented", text);
    return 0;
}

Activation setting_activation(const Scope *scope, const char *fallback) {
    static const char KEY[] = "activation_function";
    static const struct {
        const char *name;
        ActivationKind kind;
    } NAMES[] = {{"tanh", ACTIVATION_TANH},       {"relu", ACTIVATION_RELU},
                 {"relu6", ACTIVATION_RELU6},     {"gelu", ACTIVATION_GELU},
                 {"gelu_tf", ACTIVATION_GELU},    {"softplus", ACTIVATION_SOFTPLUS},
                 {"sigmoid", ACTIVATION_SIGMOID}, {"silu", ACTIVATION_SILU},
                 {"silut", ACTIVATION_SILUT},     {"custom_silu", ACTIVATION_SILUT},
                 {"linear", ACTIVATION_NONE},     {"none", ACTIVATION_NONE}};
    const char *text = setting_text(scope, KEY, fallback);
    // SiLUT may be "silut:THRESHOLD". Its tanh continues SiLU with the same value and slope.
    const double default_threshold = 3;
    size_t length = strcspn(text, ":");
    char *end = NULL;
    double threshold = text[length] ? strtod(text + length + 1, &end) : default_threshold;
    bool valid_threshold = !end || (end > text + length + 1 && !*end && fabs(threshold) < 1e6);
    double sigmoid = 1 / (1 + exp(-threshold));
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (strlen(NAMES[i].name) == length && strncasecmp(text, NAMES[i].name, length) == 0 &&
            (NAMES[i].kind == ACTIVATION_SILUT ? valid_threshold : !end))
            return (Activation){.kind = NAMES[i].kind,
                                .threshold = threshold,
                                .slope = sigmoid * (1 + threshold * (1 - sigmoid)),
                                .offset = threshold * sigmoid};
    setting_not_implemented(scope, KEY, "'%s' is not implemented", text);
    return (Activation){0};
}

Integers setting_integers(const Scope *scope, const char *key, Integers fallback, int low,
                          int high) {
    Node *node = setting(scope, key);
    if (!node && fallback.values)
        return fallback;
    bool is_list = node_is(node, NODE_LIST);
    int count = is_list ? node->count : 1;
    int *values = scope_keep(scope, count, sizeof *values);
    for (int i = 0; values && i < count; i++) {
        const Node *item = is_list ? node->entries[i].value : node;
        if (node_is_integer(item, low, high))
            values[i] = (int)item->number;
        else
            setting_fail(scope, key, "expected whole numbers from %d to %d", low, high);
    }
    return scope_failed(scope) ? (Integers){0} : (Integers){.count = count, .values = values};
}

const double *setting_numbers(const Scope *scope, const char *key, int count) {
    const Node *list = setting(scope, key);
    double *values = scope_keep(scope, count, sizeof *values);
    for (int i = 0; values && i < count; i++)
        if (node_is(list, NODE_LIST) && list->count == count &&
            node_is(list->entries[i].value, NODE_NUMBER))
            values[i] = list->entries[i].value->number;
        else
            setting_fail(scope, key, "expected %d numbers", count);
    return values;
}

const bool *setting_pairs(const Scope *scope, const char *key) {
    size_t types = scope->loader->type_count;
    Node *list = setting(scope, key);
    bool *table = stream_host(scope_stream(scope), NULL, types * types, sizeof *table);
    if (!table)
        return NULL;
    memset(table, 0, types * types);
    if ((list && list->kind != NODE_LIST) || !type_pairs_mark(list, (int)types, table))
        setting_fail(scope, key, "expected pairs of type numbers below %zu", types);
    return table;
}

void settings_ignore(const Scope *scope, const char *keys) {
    for (char key[NAME_SIZE]; *keys; keys += strspn(keys, " ")) {
        size_t length = strcspn(keys, " ");
        snprintf(key, sizeof key, "%.*s", (int)length, keys);
        node_take(scope->settings, key);
        keys += length;
    }
}

void settings_finish(const Scope *scope) {
    for (int i = 0; node_is(scope->settings, NODE_MAP) && i < scope->settings->count; i++) {
        const Entry *entry = &scope->settings->entries[i];
        bool is_comment = entry->key[0] == '_';
        if (!entry->used && !is_comment && entry->value->kind != NODE_NULL)
            setting_not_implemented(scope, entry->key, "this option is not implemented");
    }
}

static Entry *find_tensor(const Scope *scope, const char *name) {
    char full[2 * NAME_SIZE];
    snprintf(full, sizeof full, "%s%s", scope->prefix, name);
    int number = names_find(&scope->loader->tensor_names, full);
    return number < 0 ? NULL : &scope->loader->tensors->entries[number];
}

int64_t tensor_size(const Scope *scope, const char *name) {
    const Entry *entry = find_tensor(scope, name);
    return entry ? entry->value->tensor->count : 0;
}

HostMatrix tensor_values(const Scope *scope, const char *name, int rows, int columns) {
    Stream *stream = scope_stream(scope);
    HostMatrix values = {.rows = rows, .columns = columns};
    Entry *entry = find_tensor(scope, name);
    if (!entry) {
        STREAM_FAIL(stream, "the tensor %s%s is missing", scope->prefix, name);
        return values;
    }
    entry->used = true;
    const Tensor *tensor = entry->value->tensor;
    if (tensor->count != (int64_t)rows * columns ||
        (tensor->rank == 2 && rows > 1 && tensor->shape[0] != rows))
        STREAM_FAIL(stream, "the tensor %s has %" PRId64 " values; the settings need %d by %d",
                    entry->key, tensor->count, rows, columns);
    values.data = stream_host(stream, NULL, tensor->count, sizeof(double));
    if (values.data && !tensor->read(tensor, values.data, &stream->error))
        stream->failed = !FAIL_IN(&stream->error, "the tensor %s", entry->key);
    size_t count = tensor->count;
    if (!stream->failed && numbers_find_nonfinite(NUMBER_F64, values.data, 0, count) < count)
        STREAM_FAIL(stream, "the tensor %s holds a value that is not finite", entry->key);
    return values;
}

void tensors_ignore(const Scope *scope, const char *start) {
    char full[2 * NAME_SIZE];
    size_t length = snprintf(full, sizeof full, "%s%s", scope->prefix, start);
    Node *tensors = scope->loader->tensors;
    for (Entry *entry = tensors->entries; entry < tensors->entries + tensors->count; entry++)
        entry->used |= strncmp(entry->key, full, length) == 0;
}

void loader_start(Loader *loader) {
    Stream *stream = loader->stream;
    for (int i = 0; i < loader->tensors->count && !stream->failed; i++) {
        const char *name = loader->tensors->entries[i].key;
        int number = names_add(&loader->tensor_names, name, &stream->error);
        stream->failed = number < 0;
        if (number != i)
            STREAM_FAIL(stream, "two tensors are named %s", name);
    }
}

void loader_finish(Loader *loader) {
    for (int i = 0; i < loader->tensors->count; i++) {
        const Entry *entry = &loader->tensors->entries[i];
        if (!entry->used && entry->value->tensor->count > 0)
            LOADER_FAIL_AS(loader, ERROR_NOT_IMPLEMENTED,
                           "the tensor %s belongs to something that is not implemented",
                           entry->key);
    }
}
