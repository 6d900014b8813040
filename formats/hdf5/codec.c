#include "formats/hdf5/codec.h"

#include "base/util.h"

#include <libdeflate.h>
#include <string.h>
#include <xxhash.h>
#include <zstd.h>

static const char *const NAMES[] = {"zstd", "gzip", "none"};

const char *compression_name(Compression compression) {
    return NAMES[compression];
}

bool compression_from_name(const char *name, Compression *compression) {
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0) {
            *compression = (Compression)i;
            return true;
        }
    return false;
}

// Inlined with a constant size and direction, so that the compiler vectorises it.
static inline __attribute__((always_inline)) void
transpose(const char *restrict in, char *restrict out, size_t count, size_t size, bool to_planes) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < size; byte++)
            if (to_planes)
                out[byte * count + i] = in[i * size + byte];
            else
                out[i * size + byte] = in[byte * count + i];
}

static inline __attribute__((always_inline)) void shuffle(const void *in, void *out, size_t bytes,
                                                          size_t size, bool to_planes) {
    if (size == 4)
        transpose(in, out, bytes / 4, 4, to_planes);
    else if (size == 8)
        transpose(in, out, bytes / 8, 8, to_planes);
    else
        transpose(in, out, bytes / size, size, to_planes);
}

// One frame that records its size. Each plane ends a block, because planes differ in statistics
// and a block has a single Huffman table.
static size_t compress_zstd(Encoder *encoder, const char *planes, size_t bytes, size_t plane_count,
                            void *out, size_t capacity) {
    if (!encoder->zstd)
        encoder->zstd = ZSTD_createCCtx();
    if (!encoder->zstd)
        return 0;
    ZSTD_CCtx_reset(encoder->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(encoder->zstd, bytes);
    size_t step = bytes < 4 * KIB ? bytes : bytes / plane_count;
    ZSTD_outBuffer output = {.dst = out, .size = capacity, .pos = 0};
    for (size_t at = 0; at < bytes; at += step) {
        ZSTD_inBuffer input = {.src = planes + at, .size = step, .pos = 0};
        ZSTD_EndDirective end = at + step == bytes ? ZSTD_e_end : ZSTD_e_flush;
        if (ZSTD_compressStream2(encoder->zstd, &output, &input, end) != 0)
            return 0;
    }
    return output.pos;
}

static size_t compress_gzip(Encoder *encoder, const char *planes, size_t bytes, void *out,
                            size_t capacity) {
    if (!encoder->gzip)
        encoder->gzip = libdeflate_alloc_compressor(GZIP_LEVEL);
    return encoder->gzip ? libdeflate_zlib_compress(encoder->gzip, planes, bytes, out, capacity)
                         : 0;
}

bool chunk_encode(Encoder *encoder, Blob values, size_t value_size, Arena *arena, Chunk *chunk,
                  Error *error) {
    chunk->stored = values;
    if (encoder->compression != COMPRESSION_NONE) {
        size_t capacity = ZSTD_compressBound(values.size) + KIB; // above deflate's bound too
        void *out = arena_alloc(arena, capacity, 1, error);
        ArenaMark mark = arena->top;
        char *planes = out ? arena_alloc(arena, values.size, 1, error) : NULL;
        if (!planes)
            return false;
        shuffle(values.data, planes, values.size, value_size, true);
        size_t size = encoder->compression == COMPRESSION_ZSTD
                          ? compress_zstd(encoder, planes, values.size, value_size, out, capacity)
                          : compress_gzip(encoder, planes, values.size, out, capacity);
        arena_rewind(arena, mark);
        if (!size)
            return FAIL_NO_MEMORY(error);
        chunk->stored = (Blob){out, size};
    }
    chunk->hash = XXH3_64bits(chunk->stored.data, chunk->stored.size);
    return true;
}

void encoder_free(Encoder *encoder) {
    ZSTD_freeCCtx(encoder->zstd);
    libdeflate_free_compressor(encoder->gzip);
}

static bool decompress(Compression compression, Blob stored, void *out, size_t bytes) {
    if (compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(out, bytes, stored.data, stored.size) == bytes;
    struct libdeflate_decompressor *gzip = libdeflate_alloc_decompressor();
    bool ok = gzip && libdeflate_zlib_decompress(gzip, stored.data, stored.size, out, bytes,
                                                 NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(gzip);
    return ok;
}

const void *chunk_decode(Compression compression, const Chunk *chunk, size_t bytes,
                         size_t value_size, Arena *arena, Error *error) {
    if (XXH3_64bits(chunk->stored.data, chunk->stored.size) != chunk->hash) {
        error_set(error, "damaged: its checksum does not match");
        return NULL;
    }
    if (compression == COMPRESSION_NONE && chunk->stored.size == bytes)
        return chunk->stored.data;
    void *values = arena_alloc(arena, bytes, 1, error);
    ArenaMark mark = arena->top;
    void *planes = values ? arena_alloc(arena, bytes, 1, error) : NULL;
    if (!planes)
        return NULL;
    if (compression == COMPRESSION_NONE || !decompress(compression, chunk->stored, planes, bytes)) {
        error_set(error, "damaged: it does not decompress to its size");
        return NULL;
    }
    shuffle(planes, values, bytes, value_size, false);
    arena_rewind(arena, mark);
    return values;
}
