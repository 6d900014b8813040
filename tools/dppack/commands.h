// What each of dppack's commands does, once its words are parsed.
#pragma once

#include "pack/pack.h"
#include "pack/split.h"
#include "pack/unpack.h"
#include "tools/cli/options.h"

typedef struct {
    const char *name;
    bool is_folder;
    bool (*unpack)(const Unpacking *job, Error *error);
} UnpackFormat;

typedef struct {
    Words operands; // after the command's name
    const char *output, *valid, *json;
    Words against;
    PackOptions pack;
    bool has_compression, has_layout, dedup, frames, allow_left_out;
    const UnpackFormat *format;
    SplitOptions split;
} Request;

// These write packs.
bool command_pack(Request *request, Error *error);
bool command_join(Request *request, Error *error);
bool command_split(Request *request, Error *error);

// These read one.
bool command_info(Request *request, Error *error);
bool command_verify(Request *request, Error *error);
bool command_unpack(Request *request, Error *error);
bool command_overlap(Request *request, Error *error);

// Opens a pack, keeps outputs off its files, and applies --type-map. Call pack_file_close also
// after a failure.
bool open_pack(PackFile *pack, const char *path, Error *error);
