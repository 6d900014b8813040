// What the words that name a command's data stand for.
#pragma once

#include "base/arena.h"

#include <stdint.h>

typedef enum { DATA_FOLDER, DATA_PACK, DATA_HDF5, DATA_LMDB, DATA_XYZ } DataKind;

// Whether it holds single frames, and not systems.
bool data_kind_lists_frames(DataKind kind);

// The HDF5 group of a pack's index, which tells a pack from DeePMD's own HDF5 files.
#define INDEX_GROUP "dppack"

// Narrows one input to an HDF5 group, or to some of its folders.
typedef struct InputSubset {
    const struct InputSubset *next;
    const char *input;    // the very pointer that is among the inputs
    const char *group;    // of an HDF5 file, without a slash at either end
    const char **members; // of a folder: the folders in it, sorted; "" is itself
    int member_count;
} InputSubset;

// NULL if the input is read whole.
const InputSubset *input_subset(const InputSubset *subsets, const char *input);

// Goes by the content. `*bytes` is the size of the file that holds the data, if there is just one.
bool input_identify(const char *input, const InputSubset *subsets, DataKind *kind, int64_t *bytes,
                    Error *error);

// Starts as {.arena = ARENA}, which then owns all of it.
typedef struct {
    Arena *arena;
    const char **paths;
    int count;
    const InputSubset *subsets;
} InputList;

// Adds a path, or "FILE#/GROUP". The word is kept.
bool inputs_add(InputList *inputs, const char *word, Error *error);

// Adds what a list file names. Its folders of systems together become one input, which comes last.
bool inputs_add_list(InputList *inputs, const char *list, Error *error);
