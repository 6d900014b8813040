// Also built as a plug-in. It calls nothing in HDF5, so it loads into h5py's own copy as well.
#include "formats/hdf5/zstd_filter.h"

#include <H5PLextern.h>
#include <stdlib.h>
#include <zstd.h>

static size_t filter(unsigned flags, size_t option_count, const unsigned options[], size_t bytes,
                     size_t *buffer_size, void **buffer) {
    int decoding = (flags & H5Z_FLAG_REVERSE) != 0;
    unsigned long long capacity =
        decoding ? ZSTD_getFrameContentSize(*buffer, bytes) : ZSTD_compressBound(bytes);
    void *out = capacity <= UINT32_MAX ? malloc(capacity) : NULL; // also rejects zstd's error codes
    if (!out)
        return 0;
    int level = option_count ? (int)options[0] : ZSTD_CLEVEL_DEFAULT;
    size_t size = decoding ? ZSTD_decompress(out, capacity, *buffer, bytes)
                           : ZSTD_compress(out, capacity, *buffer, bytes, level);
    if (ZSTD_isError(size)) {
        free(out);
        return 0;
    }
    free(*buffer);
    *buffer = out;
    *buffer_size = capacity;
    return size;
}

const H5Z_class2_t ZSTD_FILTER = {.version = H5Z_CLASS_T_VERS,
                                  .id = ZSTD_FILTER_ID,
                                  .encoder_present = 1,
                                  .decoder_present = 1,
                                  .name = "Zstandard",
                                  .filter = filter};

H5PL_type_t H5PLget_plugin_type(void) {
    return H5PL_TYPE_FILTER;
}

const void *H5PLget_plugin_info(void) {
    return &ZSTD_FILTER;
}
