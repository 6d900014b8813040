// The zip archives that PyTorch saves: a pickle, and one member for each tensor's storage.
#pragma once

#include "base/frames.h"
#include "base/trees/tree.h"

typedef struct TorchArchive TorchArchive;

// The archive and its tree live in the arena, but must also be closed. NULL on failure.
TorchArchive *torch_archive_open(const char *path, Arena *arena, Error *error);

// The pickled object. Its tensors can be read until the archive is closed, by one thread at a time.
Node *torch_archive_root(const TorchArchive *archive);

// Whether it has such a member, with some content.
bool torch_archive_has(const TorchArchive *archive, const char *member);

// Writes new values for one of its tensors, which has been read before, into a copy of the file.
bool torch_archive_patch(const Tensor *tensor, const double *values, int copy, Error *error);

// Writes a text that is the same for the same view of the same storage, and returns it.
const char *torch_tensor_identity(const Tensor *tensor, char *text, size_t size);

// Accepts NULL.
void torch_archive_close(TorchArchive *archive);
