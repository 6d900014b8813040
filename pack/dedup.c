#include "pack/dedup.h"

#include "base/util.h"
#include "pack/frame_list.h"
#include "pack/pack.h"

static bool add_batch(FrameList *list, Batch *batch, Error *error) {
    bool ok = reader_load(batch, error);
    for (int i = 0; ok && i < batch->span_count; i++)
        ok = frame_list_add(list, &batch->spans[i], error);
    return ok;
}

static bool add_inputs(FrameList *list, const ReaderOptions *data, const Progress *progress,
                       Error *error) {
    ReaderOptions options = pack_reader_options(data);
    Batch batch = {.arena = {.budget = data->budget, .block_bytes = MIB}};
    Reader *reader = reader_open(&options, error);
    Next next = reader ? NEXT_READY : NEXT_FAILED;
    for (int64_t done = 0; next == NEXT_READY; done += batch.source_size) {
        if (progress->due(progress->context))
            progress->report(progress->context, list->repeats.frames,
                             reader_fraction(reader, done));
        next = reader_next(reader, &batch, error);
        if (next == NEXT_READY && !add_batch(list, &batch, error))
            next = NEXT_FAILED;
    }
    reader_close(reader);
    arena_free(&batch.arena);
    return next == NEXT_END;
}

bool choose_unrepeated(const ReaderOptions *data, const Progress *progress, Choice *choice,
                       Error *error) {
    FrameList list;
    frame_list_init(&list, true, data->budget);
    *choice = choice_new(data->budget);
    bool ok = add_inputs(&list, data, progress, error) && repeats_find(&list.repeats, error);
    for (int64_t frame = 0; ok && frame < list.repeats.frames; frame++)
        choice_add(choice, frame_list_system(&list, frame),
                   frame_list_class(&list, frame) == frame);
    ok = ok && frame_list_check(&list, choice, error);
    frame_list_close(&list);
    return ok;
}
