#include "stats/bias/frame_use.h"

#include "formats/data/arrays/frame_weights.h"

FrameUse frame_use_of(const Span *span) {
    if (!frame_has_weight(span, 0))
        return FRAME_OF_ZERO_WEIGHT;
    return span_array(span, "energy") || span_array(span, "atom_ener") ? FRAME_FITTED
                                                                       : FRAME_UNLABELLED;
}

bool frame_use_split_spans(BatchItem *item, Error *error) {
    Batch *batch = &item->batch;
    const int count = batch->span_count;
    bool weighted = false;
    for (int i = 0; i < count; i++)
        weighted |= span_has_weights(&batch->spans[i]);
    if (!weighted)
        return true;
    const int32_t **numbers = NULL;
    const Span *spans = batch_take_spans(batch);
    for (int i = 0, pieces = 0; i < count; i++)
        for (int first = 0, end = 0; first < spans[i].frames; first = end) {
            const bool counts = frame_has_weight(&spans[i], first);
            while (end < spans[i].frames && frame_has_weight(&spans[i], end) == counts)
                end++;
            if (!batch_add_slice(batch, &spans[i], first, end - first, error) ||
                !ARENA_PUSH(&batch->arena, numbers, pieces, item->numbers[i], error))
                return false;
        }
    item->numbers = numbers ? numbers : item->numbers;
    return true;
}
