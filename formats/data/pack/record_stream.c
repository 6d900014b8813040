#include "formats/data/pack/record_stream.h"

#include "base/util.h"
#include "formats/hdf5/h5_arrays.h"

#include <xxhash.h>

#define WINDOW_BYTES MIB

// Moves the window to the next item, and makes it hold more of that. False at the dataset's end.
static bool refill(RecordStream *stream) {
    const size_t held = stream->window.size - stream->offset;
    if (stream->unreadable || stream->start + stream->window.size == stream->size)
        return false;
    stream->start += stream->offset;
    stream->offset = 0;
    const size_t bytes = MIN(MAX(2 * held, WINDOW_BYTES), stream->size - stream->start);
    arena_reset(&stream->arena, WINDOW_BYTES);
    char *data = arena_alloc(&stream->arena, bytes, 1, &stream->error);
    stream->unreadable = !data || !h5_read_rows(stream->file, stream->path, (int64_t)stream->start,
                                                (int64_t)bytes, NUMBER_U8, data, &stream->error);
    stream->window = (Blob){data, stream->unreadable ? 0 : bytes};
    if (!stream->unreadable)
        XXH3_64bits_update(stream->hash, data + held, bytes - held);
    return !stream->unreadable;
}

bool record_stream_open(RecordStream *stream, H5File *file, const char *path, Budget *budget,
                        Error *error) {
    *stream = (RecordStream){
        .file = file, .path = path, .arena.budget = budget, .hash = XXH3_createState()};
    msgpack_unpacked_init(&stream->unpacked);
    if (!stream->hash)
        return FAIL_NO_MEMORY(error);
    XXH3_64bits_reset(stream->hash);
    H5Array array;
    if (!h5_describe(file, path, &array, error))
        return false;
    stream->size = array.count;
    return (array.rank == 1 && stream->size > 0 && stream->size <= GIB) ||
           FAIL(error, "%s: %s is damaged: it has the wrong size", file->name, path);
}

void record_stream_close(RecordStream *stream) {
    msgpack_unpacked_destroy(&stream->unpacked);
    XXH3_freeState(stream->hash);
    arena_free(&stream->arena);
}

static uint32_t take_byte(RecordStream *stream) {
    stream->failed = stream->failed || (stream->offset == stream->window.size && !refill(stream));
    return stream->failed ? 0 : ((const uint8_t *)stream->window.data)[stream->offset++];
}

// The library decodes only whole lists.
int record_stream_list(RecordStream *stream) {
    enum { SHORT_LIST = 0x90, LIST_16 = 0xdc, LIST_32 = 0xdd };
    uint32_t head = take_byte(stream), length = 0;
    if ((head & 0xf0) == SHORT_LIST)
        return (int)head - SHORT_LIST;
    stream->failed |= head != LIST_16 && head != LIST_32;
    for (int i = 0; i < (head == LIST_16 ? 2 : 4); i++)
        length = length << 8 | take_byte(stream);
    stream->failed |= length > INT32_MAX;
    return stream->failed ? 0 : (int)length;
}

Cursor record_stream_item(RecordStream *stream, Arena *arena) {
    while (!stream->failed) {
        size_t end = stream->offset;
        msgpack_unpack_return status =
            msgpack_unpack_next(&stream->unpacked, stream->window.data, stream->window.size, &end);
        if (status == MSGPACK_UNPACK_SUCCESS) {
            stream->offset = end;
            break;
        }
        stream->failed = status != MSGPACK_UNPACK_CONTINUE || !refill(stream);
    }
    return (Cursor){.next = &stream->unpacked.data,
                    .left = !stream->failed,
                    .arena = arena,
                    .failed = &stream->failed};
}

bool record_stream_finish(RecordStream *stream, uint64_t hash, Error *error) {
    do
        stream->offset = stream->window.size;
    while (refill(stream));
    if (stream->unreadable)
        *error = stream->error;
    return !stream->unreadable && (XXH3_64bits_digest(stream->hash) == hash ||
                                   FAIL(error, "%s: %s: damaged: its checksum does not match",
                                        stream->file->name, stream->path));
}
