// The zip archives that PyTorch saves: a pickle, and one member for each tensor's storage.
#pragma once

#include "base/frames.h"
#include "base/tree.h"

typedef struct TorchArchive TorchArchive;

// The archive and its tree live in the arena, but must also be closed. NULL on failure.
TorchArchive *torch_archive_open(const char *path, Arena *arena, Error *error);

// The pickled object. Its tensors can be read until the archive is closed, by one thread at a time.
Node *torch_archive_root(const TorchArchive *archive);

// Accepts NULL.
void torch_archive_close(TorchArchive *archive);
