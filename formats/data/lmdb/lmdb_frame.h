// The MessagePack values of DeePMD's LMDB format: its metadata, and its frames.
#pragma once

#include "formats/data/common/frame_runs.h"

typedef struct {
    const ReaderOptions *options;
    const char *path;
    int64_t frames;
    int key_width; // a frame's key is its number, padded to this width
    bool zero_padded;
    const char **type_names; // NULL if the types have only numbers
    int type_count;
} LmdbInfo;

// Fills in all but the first two fields. The results belong to the arena.
bool lmdb_info_decode(Blob value, Arena *arena, LmdbInfo *info, Error *error);

// As FrameFinder.decode. The frame points into the value, which may be changed.
bool lmdb_frame_decode(const LmdbInfo *info, Blob value, FoundSystems *found, DecodedFrame *frame,
                       Error *error);
