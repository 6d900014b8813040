// Turns a range of a set's frames into a span: first its layout, and later its values.
#pragma once

#include "formats/data/common/system.h"

// Where a span's arrays come from. `files` goes with Span.arrays.
typedef struct {
    NpyFile *files;
    int64_t first_frame; // in the set
} PendingSpan;

// Fills in the span's shape, types and arrays. Neither result needs the system afterwards.
bool set_span_lay_out(const System *system, const SystemSet *set, int64_t first_frame, int frames,
                      Arena *arena, Span *span, PendingSpan *pending, Error *error);

// Reads what is still missing, and checks the types and values.
bool set_span_load(Span *span, const PendingSpan *pending, Arena *arena, Error *error);
