// A chunk as HDF5's filters would store it, made and read without HDF5 so that threads can share
// the work: bytes shuffled, then compressed.
#pragma once

#include "base/frames.h"

typedef enum { COMPRESSION_ZSTD, COMPRESSION_GZIP, COMPRESSION_NONE } Compression;

enum { ZSTD_LEVEL = 1, GZIP_LEVEL = 4 };

const char *compression_name(Compression compression);
bool compression_from_name(const char *name, Compression *compression);

typedef struct {
    Blob stored;
    uint64_t hash; // XXH3-64 of the stored bytes
} Chunk;

#define ENCODER_BYTES ((size_t)3 << 19) // the most that one takes, at these levels

// A compressor's working memory, for one thread. Starts as {.compression = ...}.
typedef struct {
    Compression compression;
    struct ZSTD_CCtx_s *zstd;
    struct libdeflate_compressor *gzip;
} Encoder;

// The chunk's bytes belong to the arena, or are `values` itself when nothing is compressed.
bool chunk_encode(Encoder *encoder, Blob values, size_t value_size, Arena *arena, Chunk *chunk,
                  Error *error);
void encoder_free(Encoder *encoder);

// Checks the hash and returns `bytes` of values that belong to the arena. NULL on failure.
const void *chunk_decode(Compression compression, const Chunk *chunk, size_t bytes,
                         size_t value_size, Arena *arena, Error *error);
