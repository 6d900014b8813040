// Reads frames, in a fixed order, from any mix of system trees, packs, DeePMD HDF5 and LMDB, and
// extended XYZ.
#pragma once

#include "base/pipeline.h"
#include "formats/data/common/reader_options.h"

typedef struct Reader Reader;

// NULL on failure. What the options point to must outlive the reader and its batches.
Reader *reader_open(const ReaderOptions *options, Error *error);

// Clears the batch and lays out the next spans. Cheap; one thread at a time.
Next reader_next(Reader *reader, Batch *batch, Error *error);

// Reads, decodes and checks the types and arrays. Any number of batches may load at once,
// while the reader is open.
bool reader_load(Batch *batch, Error *error);

// How much of the data `done`, a sum of Batch.source_size, is. The first call starts a count of the
// folders in the background, and the result is negative until that ends.
double reader_fraction(Reader *reader, int64_t done);

// If a broken system stopped the reading, first looks through the inputs for all of them. Accepts
// NULL.
void reader_close(Reader *reader);
