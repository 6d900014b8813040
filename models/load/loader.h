// Reads a model's settings and tensors, and keeps track of what was read, so that nothing in a
// model is ignored by accident. The first error stays in the stream; after it, readers return
// harmless values, so a caller need only check before it uses memory.
#pragma once

#include "base/names.h"
#include "base/trees/tree.h"
#include "kernels/stream.h"
#include "models/load/conventions.h"

enum { MAX_WIDTH = 8192, MAX_LAYERS = 256, MAX_HEADS = 64, NAME_SIZE = 200 };

typedef struct {
    Stream *stream;
    MemoryPool *pool; // for what outlives the loading
    Node *tensors;
    Names tensor_names; // numbered as the entries of `tensors`
    int type_count;
    const char *const *type_names;
    const bool *excluded_types, *excluded_pairs; // by the model as a whole
    const Conventions *conventions;
    struct Environment *environments; // all that were loaded, the latest first
    bool has_optional_tables;         // set by an embedding that can also run without tables
} Loader;

// STREAM_FAIL with an error code.
#define LOADER_FAIL_AS(loader, as, ...)                                                            \
    ((loader)->stream->failed                                                                      \
         ? (void)0                                                                                 \
         : (void)((loader)->stream->failed = !FAIL_AS(&(loader)->stream->error, as, __VA_ARGS__)))

// A section of the settings, and a prefix of tensor names.
typedef struct {
    Loader *loader;
    Node *settings;
    char path[NAME_SIZE], prefix[NAME_SIZE];
} Scope;

// A matrix on the host, in C order. Loaded ones live in the stream's scratch.
typedef struct {
    double *data;
    int rows, columns;
} HostMatrix;

static inline Stream *scope_stream(const Scope *scope) {
    return scope->loader->stream;
}

static inline const Conventions *scope_conventions(const Scope *scope) {
    return scope->loader->conventions;
}

static inline bool scope_failed(const Scope *scope) {
    return scope->loader->stream->failed;
}

// Zeroed host memory that outlives the loading; NULL on failure.
void *scope_keep(const Scope *scope, size_t count, size_t size);

// The section `key`, which must exist, with the same prefix.
Scope scope_section(const Scope *scope, const char *key);
// The same section, with more of the prefix. The dot after it is added.
Scope scope_module(const Scope *scope, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// NULL if the setting is missing or null. Fails if Conventions.not_implemented lists it.
Node *setting(const Scope *scope, const char *key);
bool setting_flag(const Scope *scope, const char *key, bool fallback);
// A fallback outside the range, or NaN, makes the setting required.
int setting_integer(const Scope *scope, const char *key, int fallback, int low, int high);
double setting_number(const Scope *scope, const char *key, double fallback, double low,
                      double high);
const char *setting_text(const Scope *scope, const char *key, const char *fallback);
// The position of its value among `choices`, which ends in NULL. The first is the default.
int setting_choice(const Scope *scope, const char *key, const char *const *choices);
Activation setting_activation(const Scope *scope, const char *fallback);

typedef struct {
    int count;
    const int *values;
} Integers;

// A single number counts as a list of one. A fallback without values makes it required.
Integers setting_integers(const Scope *scope, const char *key, Integers fallback, int low,
                          int high);
// A list of `count` numbers, in memory that outlives the loading.
const double *setting_numbers(const Scope *scope, const char *key, int count);
// A list of pairs of types, as a symmetric table of type_count^2 flags in the scratch.
const bool *setting_pairs(const Scope *scope, const char *key);

// Fails with "PATH.KEY: " and the message.
void setting_fail(const Scope *scope, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// The same, with the code ERROR_NOT_IMPLEMENTED.
void setting_not_implemented(const Scope *scope, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Accepts settings, separated by spaces, that have no effect on a trained model's energies.
void settings_ignore(const Scope *scope, const char *keys);
// Refuses any setting of the section that was not read, unless it is null.
void settings_finish(const Scope *scope);

// A tensor's number of values; 0 if there is no such tensor.
int64_t tensor_size(const Scope *scope, const char *name);
// The tensor must have rows * columns finite values; if it is a matrix, that shape.
HostMatrix tensor_values(const Scope *scope, const char *name, int rows, int columns);
// Accepts, unread, the tensors whose names start with the prefix and `start`.
void tensors_ignore(const Scope *scope, const char *start);

// Indexes the tensors. `loader->tensor_names.arena` must be set.
void loader_start(Loader *loader);
// Refuses any tensor that has values and was not read.
void loader_finish(Loader *loader);
