// Writes a pack's frames in other formats. The caller commits the output.
#pragma once

#include "base/files/output.h"
#include "base/progress.h"
#include "formats/data/pack/pack_file.h"

typedef struct {
    PackFile *pack;
    Output *output;
    Progress progress;
    // Called once for each kind of thing that the format has no place for.
    void (*skipped)(void *context, const char *message);
    void *context;
} Unpacking;

// These fill a folder: with the sources' own tree, with the pack's groups as mixed-type systems,
// or with a database.
bool unpack_tree(const Unpacking *job, Error *error);
bool unpack_mixed(const Unpacking *job, Error *error);
bool unpack_lmdb(const Unpacking *job, Error *error);

// This writes to the output's stream.
bool unpack_extxyz(const Unpacking *job, Error *error);
